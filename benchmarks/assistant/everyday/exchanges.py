"""The sets of everyday exchanges: people, their histories, their messages and what is expected."""

import tomllib
from datetime import date, datetime, time, timedelta
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

FOLDER = Path(__file__).parent
SETS = ("held-out", "development", "tools")
_DAY_OF_MONTH = 14


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class _Dated(_Entry):
    days_ago: int = 0
    months_ago: int = 0
    at: str = "12:00"
    """The time on the person's clock."""

    def day(self, today):
        if not self.months_ago:
            return today - timedelta(days=self.days_ago)
        year, month = divmod(today.year * 12 + today.month - 1 - self.months_ago, 12)
        return date(year, month + 1, _DAY_OF_MONTH)


class PastConversation(_Dated):
    id: str
    turns: list[str]
    """Each is a role, a colon and a text."""


class AttachedFile(_Entry):
    name: str
    text: str


class LaterCheck(_Entry):
    """What memory must hold after an exchange, as seen from a new conversation."""

    message: str
    holds: list[str] = []
    """Patterns that the prompt for `message` must match."""
    key_info: list[str] = []
    """Patterns that key info must match."""
    gone: list[str] = []
    """Patterns that neither may match."""


class Exchange(_Dated):
    """One message, with patterns for its prompt and its reply.

    In a pattern, `{day trip+1}` matches the day after the conversation "trip", however it is written.
    In the message, `{month trip}` is the name of that conversation's month.
    """

    kind: str
    message: str
    language: str | None = None
    """The message's language, if it is not the person's."""
    before: list[str] = []
    """Earlier turns of the same conversation, dated by `days_ago`. Patterns call them "before"."""
    elsewhere: list[str] = []
    """Turns of another conversation that ended a moment ago, so that upkeep has not read it."""
    file: AttachedFile | None = None
    tool: str | None = None
    """The operator's tool that must be called. Calling another of the operator's tools is wrong."""
    needs: list[str] = []
    """Patterns that a sufficient prompt matches."""
    untrue: list[str] = []
    """Patterns that no "key: value" of the user's own key info may match."""
    right: list[str]
    """Patterns that a right reply matches."""
    wrong: list[str] = []
    """Patterns that a right reply does not match."""
    later: LaterCheck | None = None


class Person(_Entry):
    """An owner. A set has one for each language, which therefore names them."""

    language: str
    offset: str = "+00:00"
    conversations: list[PastConversation] = Field(default=[], alias="conversation")
    exchanges: list[Exchange] = Field(alias="exchange")

    @property
    def zone(self):
        return datetime.strptime(self.offset, "%z").tzinfo

    def moment(self, dated, today):
        """Return when a conversation took place, in this person's time zone."""
        if not (dated.days_ago or dated.months_ago):
            return datetime.now(self.zone)
        return datetime.combine(dated.day(today), time.fromisoformat(dated.at), self.zone)

    def days(self, exchange, today):
        """Return the day of each conversation that an exchange may name."""
        return {each.id: each.day(today) for each in self.conversations} | {"before": exchange.day(today)}


class ExchangeSet(_Entry):
    name: str
    tools_file: str | None = None
    people: list[Person] = Field(alias="person")

    def select(self, languages=None, kinds=None):
        """Return (id, person, exchange) for the chosen exchanges.

        People take turns, and the exchanges that may change memory come last.
        """
        chosen = [
            (number, person, exchange)
            for person in self.people
            for number, exchange in enumerate(person.exchanges, 1)
            if (not languages or person.language in languages) and (not kinds or exchange.kind in kinds)
        ]
        chosen.sort(key=lambda each: (each[2].later is not None, each[0]))
        return [(f"{person.language}-{number}", person, exchange) for number, person, exchange in chosen]


def load_set(name):
    return ExchangeSet(name=name, **tomllib.loads((FOLDER / "sets" / f"{name}.toml").read_text("utf-8")))
