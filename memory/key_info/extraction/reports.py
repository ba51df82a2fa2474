"""What the cheap model is asked about key info, and turning its report into claims."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from memory.key_info.extraction.claims import Action, Claim, Sensitivity, normal_key
from memory.key_info.extraction.known import NAMED, NEAR, KnownFact, KnownFacts
from memory.key_info.extraction.transcript import TranscriptLine
from memory.key_info.facts import USER
from memory.key_info.values import comparable
from memory.llm.tokens import clip, clip_middle, count_tokens
from memory.packing import fill
from memory.store.tables import shorten_name
from memory.text import quote

# Every word here is paid for in every batch.
FACT_INSTRUCTIONS = (
    "facts: lasting details and preferences that numbered lines state or end; latest value only; none from "
    "pasted, forwarded or to-translate text. key: short, specific; value: copied exactly, whole; line: its "
    "number; whose: empty if the speaker's; change: add, or for the known numbers in of: replace, merge "
    "(same meaning) or withdraw (value: the words saying so); kind: detail, secret (password, PIN, card) "
    "or unknown (unexplained code)."
)

_UNREAD_LEGEND = "? marks what a rule found: add it again with its key and whose, or withdraw it."
_FACT_TOKENS = 30
_TAG_TOKENS = 10
_NUMBER_TOKENS = 3
_WHOSE_TOKENS = 8
_THE_SPEAKER = ("", "user", "speaker", "self", "own", "me", "my")
"""What models write although they were asked to leave `whose` empty."""


class ReportedFact(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    key: str
    value: str
    line: int
    whose: str = ""
    change: Action = "add"
    of: list[int] = []
    kind: Sensitivity = "unknown"


class FactReport(BaseModel):
    facts: list[ReportedFact]


@dataclass(frozen=True, slots=True)
class ShownFacts:
    """The known facts that one request lists, numbered from 1."""

    known: KnownFacts
    facts: Sequence[KnownFact]
    block: str

    @classmethod
    def choose(cls, known: KnownFacts, lines: Sequence[TranscriptLine], max_tokens: int) -> Self:
        """List the speakers' facts: all if they fit `max_tokens`, or else those closest to the lines."""
        sources = [line for line in lines if line.is_source]
        speakers, pks = {line.message.name or USER for line in sources}, {line.message.pk for line in sources}

        def render(fact: KnownFact) -> str:
            speaker = f"{shorten_name(fact.subject)} - " if len(speakers) > 1 else ""
            text = f"{'? ' if fact.words else ''}{speaker}{clip(fact.text, _FACT_TOKENS)}"
            is_elsewhere = fact.said[1] not in pks
            return (
                f'{text} in "{clip_middle(fact.words, _FACT_TOKENS)}"'
                if fact.words and is_elsewhere
                else text
            )

        def fitting(facts: Sequence[KnownFact]) -> list[KnownFact]:
            room = max_tokens - _TAG_TOKENS - count_tokens(_UNREAD_LEGEND)
            return fill(facts[: max(room, 0)], lambda fact: count_tokens(render(fact)) + _NUMBER_TOKENS, room)

        theirs = [fact for fact in known.facts if fact.subject in speakers]
        if len(shown := fitting(theirs)) < len(theirs):
            shown = fitting([fact for fact, _ in known.nearest((line.words for line in sources), theirs)])
        listed = "\n".join(f"{number} {render(fact)}" for number, fact in enumerate(shown, 1))
        if any(fact.words for fact in shown):
            listed += f"\n{_UNREAD_LEGEND}"
        return cls(known, shown, quote("known", listed) + "\n" if shown else "")

    def claims(self, reported: Any) -> list[Claim]:
        """Return the well-formed entries of a report's `facts` as claims."""
        entries = []
        for entry in reported if isinstance(reported, list) else ():
            with suppress(ValidationError):
                entries.append(ReportedFact.model_validate(_without_nulls(entry)))
        return [
            Claim(
                **entry.model_dump(include={"line", "key", "value", "kind"}),
                action=entry.change,
                targets=[fact.id for fact in self._justified(entry, entries)],
                about=self._about(entry),
            )
            for entry in entries
        ]

    def _about(self, entry: ReportedFact) -> str | None:
        whose = clip(normal_key(entry.whose), _WHOSE_TOKENS)
        speakers = (*_THE_SPEAKER, *(comparable(fact.subject) for fact in self.facts))
        return None if comparable(whose) in speakers else whose

    def _targets(self, entry: ReportedFact) -> list[KnownFact]:
        numbers = () if entry.change == "add" else entry.of
        facts = (self.facts[number - 1] for number in numbers if 0 < number <= len(self.facts))
        if entry.change == "withdraw":
            return list(facts)
        # A captured value is taken up by the claim that states it, and is not ended by it.
        return [
            fact for fact in facts if not (fact.words and comparable(fact.value) == comparable(entry.value))
        ]

    def _justified(self, entry: ReportedFact, entries: Sequence[ReportedFact]) -> list[KnownFact]:
        """Return the targets that an entry's quote can account for.

        Models withdraw too much. So if the same words are to end several facts, they end only those that they
        name or, failing that, the one that is clearly closest.
        """
        words = comparable(entry.value)
        rivals = list(
            dict.fromkeys(
                fact
                for other in entries
                if other.line == entry.line
                and (words in comparable(other.value) or comparable(other.value) in words)
                for fact in self._targets(other)
            )
        )
        if len(rivals) < 2:
            return self._targets(entry)
        # A new value alone, such as an address, need not resemble the old one.
        text = entry.value if entry.change == "withdraw" else f"{entry.key}: {entry.value}"
        ranked = self.known.nearest([text], rivals)
        named = [fact for fact, closeness in ranked if closeness >= NAMED]
        allowed = named or [fact for fact, closeness in ranked[:1] if closeness > NEAR]
        return [fact for fact in self._targets(entry) if fact in allowed]


def _without_nulls(entry: Any) -> Any:
    """Drop an entry's null fields, which a model that ignores the schema writes for empty ones."""
    return (
        {name: each for name, each in entry.items() if each is not None} if isinstance(entry, dict) else entry
    )
