"""What a message can be after, and the examples that define each intent."""

import tomllib
from collections.abc import Mapping
from enum import StrEnum, auto
from pathlib import Path

EXAMPLES = Path(__file__).with_name("examples.toml")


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


def read_examples(file: Path) -> dict[Intent, list[str]]:
    """Read a TOML file that has a string for each intent, with a message on each line."""
    return {
        Intent(name): lines.splitlines() for name, lines in tomllib.loads(file.read_text("utf-8")).items()
    }
