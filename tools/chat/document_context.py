"""What the documents give one chat turn, and which of it the reply rests on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from memory.llm.model import Json
from memory.llm.tokens import clip_middle
from memory.passage import Passage
from memory.store.tables import Message
from tools.answers.checks import unsupported_details
from tools.answers.citations import is_clearly_used, narrow
from tools.chat.attached_files import AttachedFiles
from tools.document import Document
from tools.tool import Tool

_CHECKED_QUESTION_TOKENS = 1000


class DocumentRoom(NamedTuple):
    """The tokens that a prompt has for documents. What the files take comes out of the sections' share."""

    files: int
    sections: int
    has_tools: bool = True
    """False for a model that cannot call ours, and so needs rows instead of `query_table`."""


@dataclass(frozen=True, slots=True)
class DocumentContext:
    """What the documents give one turn."""

    passages: list[Passage] = field(default_factory=list)
    files: AttachedFiles = field(default_factory=AttachedFiles)
    consulted: Sequence[Document] = ()
    """The documents that bear on this message. A whole file is shown whether it does or not."""
    is_sample: bool = False
    gaps: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By document, the sentences that say what could not be read of it."""
    hint: str = ""
    """How to go about the message, for a small model."""
    answer: str | None = None
    """If set, this is the reply, and the turn needs no model call of its own."""
    asked_of: Sequence[Document] = ()
    """The documents that this answer is about."""
    confirmation: Json | None = None
    """Set if that answer asks for consent to a cost."""
    sources: list[Json] = field(default_factory=list)
    tools: list[Tool] = field(default_factory=list)
    details: Json = field(default_factory=dict)
    """Kept with the reply. It holds no text of a message or a document, which erasure would have to find."""

    def cite(self, reply_text: str, sources: Sequence[Json]) -> list[Json]:
        """Return the sources, keeping of the document passages only those that the reply rests on."""
        # The rows that a query found are no passages: the result rests on them whatever the reply's words.
        shown = [source for source in sources if source["kind"] == "document" and "query" not in source]
        others = [source for source in sources if source not in shown]
        has_rows = any("query" in source for source in others)
        consulted = {each.id for each in self.consulted}

        def is_kept(source: Json) -> bool:
            is_standing = 0 < (source["number"] or 0) <= self.files.last_number
            if is_standing and source["document"] not in consulted:
                return bool(source["matched"]) and is_clearly_used(source, reply_text)
            return source["matched"] or not has_rows

        return [*filter(is_kept, narrow(reply_text, shown) if shown else ()), *others]

    def unsupported(self, reply_text: str, question: Message, sources: Sequence[Json]) -> list[str]:
        """Return the numbers and quotations of a reply about documents that are in none of its sources."""
        fields = ("quote", "text", "section", "filename")
        shown = [source[name] for source in sources for name in fields if source.get(name)]
        shown += [each.text for each in self.files.passages if each.source is None]
        return unsupported_details(
            reply_text, [*shown, clip_middle(question.visible_text, _CHECKED_QUESTION_TOKENS)]
        )

    def gaps_behind(self, sources: Sequence[Json]) -> list[str]:
        """Return what the user must be told of the documents that a reply cites."""
        cited = dict.fromkeys(each["document"] for each in sources if each["kind"] == "document")
        return [sentence for id in cited for sentence in self.gaps.get(id, ())]
