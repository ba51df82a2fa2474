"""What a message can be after, and the examples that define each intent."""

import tomllib
from collections.abc import Mapping
from enum import StrEnum, auto
from pathlib import Path

EXAMPLES = Path(__file__).with_name("examples.toml")

_SURELY_SMALL_TALK = 0.55
_MAYBE_A_FOLLOW_UP = 0.25
_FOLLOW_UP_CHARS = 40


class Intent(StrEnum):
    small_talk = auto()
    """Only greets, thanks or agrees."""
    remark = auto()
    """Tells something, and asks for nothing."""
    look_up = auto()
    """Asks for one fact, or is an ordinary request."""
    follow_up = auto()
    """Asks something that cannot be understood without the turn before."""
    broad = auto()
    """Needs evidence from several places."""
    whole_history = auto()
    """Asks to count, list or summarise what was said."""
    remember = auto()
    forget = auto()


Intents = Mapping[Intent, float]
"""The probability of each intent. Empty if no encoder can read the message."""


def is_small_talk(intents: Intents) -> bool:
    """Return whether the message only greets, thanks or agrees. False if it could not be classified."""
    return intents.get(Intent.small_talk, 0) >= _SURELY_SMALL_TALK


def may_follow_up(text: str, intents: Intents) -> bool:
    """Return whether the message may need the turn before it. Unless it was classified, any short one may."""
    return intents[Intent.follow_up] >= _MAYBE_A_FOLLOW_UP if intents else len(text) <= _FOLLOW_UP_CHARS


def read_examples(file: Path) -> dict[Intent, list[str]]:
    """Read a TOML file that has a string for each intent, with a message on each line."""
    return {
        Intent(name): lines.splitlines() for name, lines in tomllib.loads(file.read_text("utf-8")).items()
    }
