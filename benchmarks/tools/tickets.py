"""Ticket logs made of BANKING77's support queries, whose labels give counting questions known answers."""

import csv
import random
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

TOPICS = {
    "lost_or_stolen_card": "a lost or stolen card",
    "exchange_rate": "exchange rates",
    "terminate_account": "closing an account",
    "change_pin": "changing a PIN",
    "age_limit": "the age limit",
}
LAYOUTS = {
    "a ticket a line": "\n",
    "running text": " ",
    "dense": "\n",
}
_FOLLOW_UP_SHARE = 0.3
_TICKET = re.compile(r"T-\d+")


@dataclass(frozen=True, slots=True)
class TicketLog:
    text: str
    question: str
    wanted: dict[str, str]
    """The words of each ticket that the question asks for, by its id."""

    def extract(self, asked):
        """Answer a map step perfectly. A ticket is found only if its id and all its words are shown."""
        text = " ".join(asked.text.split())
        seen = [each[0] for each in _TICKET.finditer(text) if self._stands_at(text, each)]
        return {"findings": [{"quote": self.wanted[id], "name": id} for id in seen]}

    def ticket_at(self, offset):
        """Return the id of the ticket whose text holds `offset`."""
        start = self.text.rfind("T-", 0, offset + 2)
        return _TICKET.match(self.text, max(start, 0))[0]

    def _stands_at(self, text, id):
        return id[0] in self.wanted and text.startswith(f": {self.wanted[id[0]]}", id.end())


@cache
def labelled_queries(data: Path) -> list[tuple[str, str]]:
    """Return each of BANKING77's queries with its intent."""
    with (data / "banking77/test.csv").open(newline="", encoding="utf-8") as file:
        return [(" ".join(row["text"].split()), row["category"]) for row in csv.DictReader(file)]


def ticket_log(
    data: Path, intent: str, layout: str, seed: int, *, tickets: int, wanted: int = 40
) -> TicketLog:
    """Build a log in which three in ten tickets come up twice. A dense log has the wanted ones together."""
    rng = random.Random(seed)
    rows = labelled_queries(data)
    about = rng.sample([text for text, category in rows if category == intent], wanted)
    others = rng.sample([text for text, category in rows if category != intent], tickets - wanted)
    ids = [f"T-{number}" for number in rng.sample(range(10_000, 100_000), tickets)]
    entries = list(zip(ids, about + others, strict=True))
    chosen = dict(entries[:wanted])
    entries += rng.sample(entries, int(tickets * _FOLLOW_UP_SHARE))
    rng.shuffle(entries)
    if layout == "dense":
        entries.sort(key=lambda entry: entry[0] not in chosen)
    text = LAYOUTS[layout].join(f"{id}: {words}" for id, words in entries)
    topic = TOPICS.get(intent, intent.replace("_", " ").strip("?").lower())
    return TicketLog(text, f"How many tickets are about {topic}?", chosen)
