"""Text that is ready for a prompt, with where it came from."""

from dataclasses import dataclass
from functools import cached_property

from memory.llm.model import Json
from memory.llm.tokens import count_tokens


@dataclass(frozen=True)
class Passage:
    label: str
    """Shown to the model before the text: a date and a speaker, or a citation number and a section."""
    text: str
    source: Json | None = None
    """Shown to the user among a reply's `sources`. Its `kind` is `message` or `document`. A note has none."""

    def render(self) -> str:
        return f"{self.label} {self.text}".lstrip()

    @cached_property
    def tokens(self) -> int:
        """The tokens of its line, with the break. No token spans a break and a label, so these add up."""
        return count_tokens(f"{self.render()}\n")
