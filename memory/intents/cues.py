"""Yes-or-no questions about a short message, each answered by a head of its own."""

import tomllib
from enum import StrEnum, auto
from pathlib import Path

_EXAMPLES = Path(__file__).with_name("cues.toml")


class Cue(StrEnum):
    consent = auto()
    """It says yes to what was just proposed, and adds no condition."""
    this_chat = auto()
    """It asks about the current conversation alone."""
    front_matter = auto()
    """It asks for a document's title, date, authors or parties."""
    no_answer = auto()
    """It is a model's reply, and says only that its sources hold no answer."""


def examples_of(cue: Cue) -> dict[str, list[str]]:
    """Return the messages that have the cue under `yes`, and those that lack it under other labels."""
    groups = tomllib.loads(_EXAMPLES.read_text("utf-8"))[cue]
    return {label: lines.splitlines() for label, lines in groups.items()}
