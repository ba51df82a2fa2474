"""A document's entry, as `DocumentInfo` gives it."""

from datetime import datetime
from typing import Annotated, Literal

from assistant.server.views.shape import Shape, ShapedLike
from memory.llm.model import Json
from tools.document import Section
from tools.documents.catalogue import PagesRead, Problem, UploadInfo


class DocumentEntry(Shape):
    id: str
    filename: str
    conversation: str | None
    """The conversation that it belongs to, or null if all of the owner's see it."""
    also_in: list[str]
    """The other conversations that it has been attached to."""
    created_at: datetime
    version: str | None
    """The version in use. Null until a file has been read."""
    earlier_version: str | None
    """The version that this one replaced, if its text is kept."""
    tokens: int | None
    size: int | None
    """The bytes of the file, or null if no file is kept."""
    pages: int | None
    unread_pages: list[int]
    """The pages that are pictures without text."""
    title: str | None
    url: str | None
    is_pasted: bool
    """Whether it is a message that was too long for a prompt."""
    status: Literal["reading", "ready", "failed"]
    """What became of the latest upload."""
    error: Problem | None
    """Why the latest upload failed."""
    progress: PagesRead | None
    """How many pages of a scan have been read."""
    upload: UploadInfo | None
    """The latest upload, until it has become the version in use."""
    warning: str | None
    """What a person must know beyond the status and the error."""


class DocumentList(Shape):
    documents: list[DocumentEntry]
    """Sorted by id."""


class OutlinedDocument(DocumentEntry):
    outline: list[Section]
    """Its sections, as a flat list in order."""
    page_starts: list[int]
    """The offset in the text at which each page starts."""


class Undone(Shape):
    undone: bool
    """False if the upload had not arrived, had changed nothing, or can no longer be undone."""


DocumentView = Annotated[Json, ShapedLike(OutlinedDocument)]
DocumentListView = Annotated[Json, ShapedLike(DocumentList)]
