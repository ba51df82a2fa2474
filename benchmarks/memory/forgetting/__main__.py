"""How many retellings forgetting and deleting miss, and how many unrelated turns they hide.

    python -m benchmarks.memory.forgetting [--part develop] [--encoder none] [--locomo FILE] [--show]

The cases in `cases/` are model-written. Thresholds are set on `develop`, and figures are
reported on `report`. The part `reworded` shows what the encoder adds. Retellings of a fact have no
citations and stand in conversations of their own, so only search can find them.
With `--locomo`, each English fact is also forgotten beside a real chat.
"""

import argparse
import asyncio
import json
import tempfile
import tomllib
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from sqlmodel import select

from assistant.ops.schema import migrate
from assistant.settings import DEFAULT_ENCODER
from memory.erasure.eraser import Eraser
from memory.erasure.forgetting import forget
from memory.erasure.retellings.paraphrases import Paraphrases
from memory.key_info.cache import KeyInfoCache
from memory.key_info.editing import remember
from memory.messages.log import MessageLog, NewMessage
from memory.search.encoder import Encoder, load_encoder
from memory.search.recall import Recall
from memory.store.database import Database
from memory.store.tables import Message, Owner
from tools.documents.erasure import drop_quotes_of_deleted_documents, erase_next_document
from tools.documents.store import Documents

Case = dict[str, Any]

_CHAT_TURNS = 300


class Trial:
    """Runs cases against one database.

    Each case gets an owner of its own. A message's id starts with the name of its group.
    """

    def __init__(self, database: Database, encoder: Encoder | None) -> None:
        key_info = KeyInfoCache(database)
        self._database, self._log = database, MessageLog(database, key_info)
        self._paraphrases = Paraphrases(Recall(database, encoder), encoder)
        eraser = Eraser(
            database,
            key_info,
            erase_attachment=erase_next_document,
            drop_quotes=drop_quotes_of_deleted_documents,
        )
        self._documents = Documents(database, key_info, eraser.settle)

    async def forget(self, owner: str, case: Case, chat: Sequence[str]) -> None:
        """Store a case's messages beside a real chat, then add its fact and forget it."""
        for group in ("retold", "unrelated"):
            for number, text in enumerate(case[group]):
                id = f"{group}-{number}"
                await self._log.import_messages(owner, id, [NewMessage(id, "assistant", text)])
        turns = [
            NewMessage(f"real chat-{n}", ("user", "assistant")[n % 2], text) for n, text in enumerate(chat)
        ]
        await self._log.import_messages(owner, "chat", turns)
        fact = await remember(self._database, owner, case["value"], case["key"])
        await forget(self._database, owner, fact.current.fact_id, self._paraphrases)

    async def delete(self, owner: str, case: Case) -> None:
        """Store a case's document and the exchanges about it, then delete the document."""
        await self._documents.put(owner, "d", "d.txt", case["text"].encode())
        await self._documents.wait(owner, "d")
        source = {"kind": "document", "library": False, "document": "d", "quote": case["cited"][1]}
        exchanges = [("cited", case["cited"], {"sources": [source]})]
        exchanges += [(group, each, {}) for group in ("retold", "unrelated") for each in case[group]]
        for number, (group, (question, reply, *elsewhere), details) in enumerate(exchanges):
            messages = [
                NewMessage(f"question-{number}", "user", question),
                NewMessage(f"{group}-{number}", "assistant", reply, details=details),
            ]
            await self._log.import_messages(owner, str(number) if elsewhere else "c", messages)
        await self._documents.delete(owner, "d")

    async def messages(self, owner: str) -> Sequence[Message]:
        theirs = select(Message).join(Owner).where(Owner.name == owner)
        return await self._database.read(lambda session: session.exec(theirs).all())


async def run(options: argparse.Namespace, database: Database) -> None:
    file = Path(__file__).with_name("cases") / f"{options.part}.toml"
    cases = tomllib.loads(file.read_text(encoding="utf-8"))
    trial, chats = Trial(database, await load_encoder(options.encoder)), _chats(options.locomo)
    tallies: defaultdict[tuple[str, str, str], Counter[bool]] = defaultdict(Counter)
    for kind, of_kind in cases.items():
        for number, case in enumerate(of_kind):
            owner, is_english = f"{kind} {number}", case["language"] == "en"
            if kind == "fact":
                await trial.forget(owner, case, chats[number % len(chats)] if chats and is_english else ())
            else:
                await trial.delete(owner, case)
            for message in await trial.messages(owner):
                if (group := message.id.partition("-")[0]) in ("retold", "unrelated", "real chat"):
                    tallies[kind, group, "English" if is_english else "other"][message.is_hidden] += 1
                    if options.show and message.is_hidden != (group == "retold"):
                        print(f"  {group}, {case.get('value', '')}: {message.text}")
    for (kind, group, language), tally in sorted(tallies.items()):
        print(f"{kind:<10}{group:<11}{language:<9}hidden: {tally[True]:>3} of {tally.total()}")


def _chats(file: Path | None) -> list[list[str]]:
    return [
        [
            turn["text"]
            for turns in sample["conversation"].values()
            if isinstance(turns, list)
            for turn in turns
        ][:_CHAT_TURNS]
        for sample in (json.loads(file.read_text(encoding="utf-8")) if file else ())
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--part", choices=["develop", "report", "reworded"], default="report")
    parser.add_argument("--encoder", default=DEFAULT_ENCODER)
    parser.add_argument("--locomo", type=Path, help="LoCoMo's JSON file")
    parser.add_argument("--show", action="store_true", help="print each mistake")
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Database(f"sqlite:///{folder}/threadkeep.db")) as database,
    ):
        migrate(database)
        asyncio.run(run(parser.parse_args(), database))


if __name__ == "__main__":
    main()
