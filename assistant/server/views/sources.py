"""The sources that a reply, an answer or a tool's result rests on."""

from typing import Literal

from assistant.server.views.shape import Shape


class Citation(Shape):
    kind: Literal["document"]
    number: int | None
    """The mark by which the text cites it, as in `[2]`."""
    document: str
    library: bool
    """Whether it is an article of the library, and not one of the owner's documents."""
    filename: str
    title: str | None
    url: str | None
    version: str
    """The version of the document that the offsets refer to."""
    section: str | None
    page: int | None
    start: int
    end: int
    quote: str
    matched: bool | None = None
    """False if the model was shown the passage, but nothing shows that it was used."""
    query: str | None = None
    """The SQL that found this row of a table."""


class MessageSpan(Shape):
    kind: Literal["message"]
    conversation: str
    message_id: str
    start: int
    end: int


class FactSource(Shape):
    kind: Literal["fact"]
    id: str


Source = Citation | MessageSpan | FactSource
