"""Text that is ready for a prompt, with where it came from."""

from dataclasses import dataclass

from memory.model import Json


@dataclass(frozen=True, slots=True)
class Passage:
    label: str
    """Shown to the model before the text: a date and a speaker, or a citation number and a section."""
    text: str
    source: Json
    """Shown to the user among a reply's `sources`. Its `kind` is `message` or `document`."""

    def render(self) -> str:
        return f"{self.label} {self.text}"
