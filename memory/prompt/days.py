"""How a prompt says when things were said. Every day is the user's own."""

from collections.abc import Callable, Sequence
from datetime import datetime

from memory.language.dates import spell_out
from memory.language.terms import fold
from memory.store.tables import Message

_MOST_MEANINGS = 3
_MESSAGES_READ = 8
_CHARS_READ = 2000

Dating = Callable[[str, datetime], str]
"""Makes clear which days are meant in a text that was written at a given time."""


def day_label(*moments: datetime) -> str:
    """Return a label such as `[Sat 2026-12-12]`, or for two days `[Sat 2026-12-12 to Mon 2026-12-14]`."""
    return f"[{' to '.join(dict.fromkeys(f'{moment:%a %Y-%m-%d}' for moment in moments))}]"


def with_dates_added(text: str, said_at: datetime) -> str:
    """Add what words such as "tomorrow" in a text stood for. Models are poor at working that out."""
    meanings = _meanings(text, said_at)
    return f"{text} ({'; '.join(meanings)})" if meanings else text


def today_note(question: Message, recent: Sequence[Message]) -> str:
    """Return the lines that give today's date, and the dates that relative words in the last turns meant."""
    today = question.local_time
    earlier = {
        f"On {row.local_time:%Y-%m-%d}, {meaning}.": None
        for row in recent[-_MESSAGES_READ:]
        if row.role != "tool" and row.local_time.date() != today.date()
        for meaning in _meanings(row.visible_text, row.local_time)
    }
    return "\n".join([*list(earlier)[-_MOST_MEANINGS:], f"Today is {today:%A, %Y-%m-%d}."])


def _meanings(text: str, said_at: datetime) -> list[str]:
    return spell_out(fold(text[:_CHARS_READ]), said_at)[:_MOST_MEANINGS]
