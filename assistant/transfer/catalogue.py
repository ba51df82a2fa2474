"""Lists the tables that an export holds. Their columns and references are read from their definitions."""

from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import Annotated, Any, get_type_hints

from pydantic import AwareDatetime, Base64Bytes, BaseModel, ConfigDict, Field, create_model
from sqlalchemy import Column, ColumnElement, Table, and_, bindparam, select
from sqlmodel import SQLModel

from assistant.access.ledger import OwnerDay, ServerDay
from assistant.access.tokens import EndedToken
from assistant.oversight.unanswered import LibraryQuestion
from assistant.slack import tables as slack
from assistant.support.tables import Handoff
from memory.commitments.tables import CommitmentRow
from memory.derived.written_titles import WrittenTitle
from memory.key_info.tables import StatementRow
from memory.messages.response_chains import KeptResponse
from memory.messages.turn_responses import TurnResponse
from memory.pictures.store import PictureRow
from memory.store.tables import Conversation, Message, Owner, Summary, Tombstone
from tools.documents.earlier_versions import EarlierVersion
from tools.documents.map_results import MapResult
from tools.documents.tables import Attachment, DocumentFile, DocumentRow, Upload

FORMAT = 1
LEFT_OUT = (
    "message_index",
    "index_cursor",
    "document_index",
    "upload_progress",
    "upload_undo",
    "citation",
    "compaction_result",
    "history_result",
    "comparison_result",
    "erased_text",
    "unchecked_message",
    "claim",
    "erased_owner",
    "spending",
    "visitor_count",
    "alembic_version",
)
"""Indexes, citations and results about messages or changes are rebuilt. Leases and spending stay behind."""
WATERMARKS = {("conversation", "facts_through"): "fact_statement"}
"""Columns that mean "every row of that table up to this key", which need not be a row's key any more."""

_TIMESTAMP = Annotated[
    AwareDatetime, Field(gt=datetime(2, 1, 1, tzinfo=UTC), lt=datetime(9999, 1, 1, tzinfo=UTC))
]
_AS_TEXT: dict[Any, Any] = {bytes: Base64Bytes, datetime: _TIMESTAMP}


@dataclass(frozen=True)
class ExportedTable:
    """A table that exports hold, with what is needed to select its rows and to check them on import."""

    model: type[SQLModel]
    batch: int = 200
    """How many rows to hold at once."""

    @property
    def name(self) -> str:
        return str(self.model.__tablename__)

    @property
    def table(self) -> Table:
        return SQLModel.metadata.tables[self.name]

    @cached_property
    def references(self) -> dict[str, str]:
        """The table that each foreign key points to, by column."""
        return {key.parent.name: key.column.table.name for key in self.table.foreign_keys}

    @cached_property
    def of_one_owner(self) -> ColumnElement[bool]:
        """The condition for rows whose every reference leads to the owner in the parameter `owner_pk`.

        This leaves out an owner's stored map results about the library's documents.
        """
        if self.model is Owner:
            return self.table.c.pk == bindparam("owner_pk")
        others = {column: name for column, name in self.references.items() if name != self.name}
        return and_(
            *(_leads_to_owner(self.table.c[column], EXPORTED_TABLES[name]) for column, name in others.items())
        )

    @cached_property
    def schema(self) -> type[BaseModel]:
        """The pydantic model that checks a row from a file, since table models do not validate."""
        hints = get_type_hints(self.model)
        fields: dict[str, Any] = {}
        for name, field in self.model.model_fields.items():
            is_required = field.is_required() or name == "pk"
            default = ... if is_required else field.get_default(call_default_factory=True)
            fields[name] = (_AS_TEXT.get(hints[name], hints[name]), default)
        return create_model(self.name, __config__=ConfigDict(extra="forbid"), **fields)


def _leads_to_owner(column: Column[int], parent: ExportedTable) -> ColumnElement[bool]:
    """Return the condition that a foreign key is null or points to a row of the owner `owner_pk`."""
    if parent.model is Owner:
        return column == bindparam("owner_pk")
    leads_there = column.in_(select(parent.table.c.pk).where(parent.of_one_owner))
    return column.is_(None) | leads_there if column.nullable else leads_there


OWNED = (
    ExportedTable(Owner),
    ExportedTable(Conversation),
    ExportedTable(Message),
    ExportedTable(PictureRow, batch=10),
    ExportedTable(KeptResponse, batch=10),
    ExportedTable(TurnResponse),
    ExportedTable(Summary),
    ExportedTable(WrittenTitle),
    ExportedTable(StatementRow),
    ExportedTable(CommitmentRow),
    ExportedTable(DocumentRow, batch=1),
    ExportedTable(DocumentFile, batch=1),
    ExportedTable(EarlierVersion, batch=1),
    ExportedTable(Attachment),
    ExportedTable(Upload, batch=1),
    ExportedTable(MapResult),
    ExportedTable(Handoff),
    ExportedTable(LibraryQuestion),
    ExportedTable(OwnerDay),
    ExportedTable(slack.PendingEvent),
    ExportedTable(slack.ReplyTarget),
    ExportedTable(slack.Post),
    ExportedTable(slack.Relay),
)
"""The tables whose rows belong to an owner. Each comes after those that it refers to."""
OWNERLESS = (
    ExportedTable(Tombstone),
    ExportedTable(slack.SeenVersion),
    ExportedTable(EndedToken),
    ExportedTable(ServerDay),
)
"""These outlive an owner: the hashes that keep erased text and ended tokens away, and daily totals."""
EXPORTED_TABLES = {exported.name: exported for exported in (*OWNED, *OWNERLESS)}
