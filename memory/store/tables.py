"""The tables of owners, conversations, messages and summaries.

Cascading keys delete an owner's rows with the owner.
"""

from datetime import UTC, datetime, timedelta, timezone
from typing import Any, Literal

from sqlalchemy import JSON, BigInteger, Index, Integer, String, UniqueConstraint, literal_column, text
from sqlmodel import Field, SQLModel, col

from memory.llm.model import Json
from memory.llm.tokens import clip

Role = Literal["user", "assistant", "agent", "system", "tool"]
Status = Literal["complete", "queued", "pending", "waiting", "cancelled", "failed"]
"""A user's message is `queued` while an adapter holds it back, and `pending` once its reply has been asked
for. It is `waiting` while its client runs tools, and ends as `complete` or `failed`. A reply or a tool call
that was stopped is `cancelled`."""
Thumb = Literal["up", "down"]

HandoffEvent = Literal[
    "joined", "left", "lapsed", "dismissed", "file", "unreadable", "asked", "withdrawn", "undelivered"
]
"""What a handoff's note in the log records. The note is a `system` message under the agent's name."""

WHOLE = [0, 0]
"""The span that stands for all of a message, even a tool call whose result is still to come."""
REMOVED = "[removed from memory]"
REOPENED = "reopened"
"""In the `details` of a question that a human agent left. Its reply is for all that went unanswered."""

_NAME_TOKENS = 12
_SPOKEN = "superseded = false AND role IN ('user', 'assistant', 'agent')"
_JSON_OR_NULL: Any = JSON(none_as_null=True)
_KEY: Any = BigInteger().with_variant(Integer(), "sqlite")
NEVER_REUSE_KEYS = {"sqlite_autoincrement": True}
"""Stops SQLite from reusing the key of a deleted row, which a cache or work in flight may still hold."""


def now() -> datetime:
    return datetime.now(UTC)


def local_time(moment: datetime, utc_offset: int | None) -> datetime:
    """Return a moment on a clock that is `utc_offset` minutes ahead of UTC. None stands for UTC."""
    return moment.astimezone(timezone(timedelta(minutes=utc_offset or 0)))


def primary_key() -> Any:
    return Field(default=None, primary_key=True, sa_type=_KEY)


def belongs_to(table: str, **options: Any) -> Any:
    """Return a foreign key to `table` that cascades on deletion. It is indexed, so that this is quick."""
    options = {"index": True} | options
    return Field(foreign_key=f"{table}.pk", ondelete="CASCADE", sa_type=_KEY, **options)


def refers_to(table: str) -> Any:
    """Return an optional foreign key to `table`, which is emptied when its row is deleted."""
    return Field(default=None, foreign_key=f"{table}.pk", ondelete="SET NULL", sa_type=_KEY, index=True)


def partial_index(name: str, *columns: str, where: str) -> Index:
    """Return an index of only the rows that match `where`, on either database."""
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))


class Owner(SQLModel, table=True):
    """A user or a channel. Its row is also the lock that puts the owner's writes in one order."""

    __table_args__ = (NEVER_REUSE_KEYS,)

    pk: int = primary_key()
    name: str = Field(unique=True)
    erasures: int = 0
    """Goes up whenever text is deleted, edited or hidden. Anything derived under an older count is void."""
    branch_changes: int = 0
    """Goes up whenever messages are superseded or restored, so that caches notice."""
    time_zone: str | None = None
    """The last zone that they are known to have written from."""
    time_zone_since: datetime | None = None


class Conversation(SQLModel, table=True):
    """One conversation of an owner, with how far upkeep and compaction have got in it."""

    __table_args__ = (
        UniqueConstraint("owner_pk", "id"),
        Index("ix_conversation_latest", "owner_pk", "last_said_at", "pk"),
        partial_index("ix_conversation_unread", "updated_at", where="last_seq > summarised_through"),
        partial_index("ix_conversation_unmerged", "pk", where="needs_merging = true"),
        NEVER_REUSE_KEYS,
    )

    pk: int = primary_key()
    owner_pk: int = belongs_to("owner", index=False)
    id: str
    title: str | None = None
    """The one that a person or an import gave it."""
    last_seq: int = 0
    summarised_through: int = 0
    """The last turn that upkeep has read."""
    compacted_through: int = 0
    """The last turn that prompts hold as a summary instead of verbatim."""
    needs_merging: bool = False
    """Its summaries have changed since upkeep last checked that they fit in a prompt."""
    facts_through: int = Field(default=0, sa_type=_KEY)
    """The newest fact at the last compaction. Later ones stay out of the prompt's stable prefix."""
    verbatim_tokens: int = 0
    total_tokens: int = 0
    early_reading_tokens: int = 0
    """What has been spent on reading its messages for key info ahead of their summary."""
    silenced: bool = False
    """A person has taken over: messages are remembered but not answered."""
    created_at: datetime = Field(default_factory=now)
    updated_at: datetime = Field(default_factory=now)
    last_said_at: datetime | None = None
    """When its latest message was sent. For an imported one, that is long before `updated_at`."""


class Message(SQLModel, table=True):
    """One entry of the log. A tool call and its result are one row, so no cut can part them."""

    __table_args__ = (
        UniqueConstraint("conversation_pk", "id"),
        UniqueConstraint("conversation_pk", "seq"),
        Index("ix_message_turn", "conversation_pk", "turn", "seq"),
        Index("ix_message_owner", "owner_pk", "pk"),
        partial_index("ix_message_pending", "conversation_pk", "seq", where="status = 'pending'"),
        partial_index("ix_message_tool_calls", "owner_pk", "pk", where="role = 'tool'"),
        partial_index("ix_message_rated", "rating", "rated_at", "pk", where="rating IS NOT NULL"),
        partial_index("ix_message_commented", "owner_pk", where="rating_comment IS NOT NULL"),
        partial_index("ix_message_spoken", "conversation_pk", where=_SPOKEN),
        partial_index("ix_message_unmarked", "conversation_pk", "seq", where="secrets IS NULL"),
        partial_index(
            "ix_message_superseded", "owner_pk", "conversation_pk", "follows", where="superseded = true"
        ),
        NEVER_REUSE_KEYS,
    )

    pk: int = primary_key()
    """Within one owner, keys are committed in rising order."""
    owner_pk: int = belongs_to("owner", index=False)
    conversation_pk: int = belongs_to("conversation", index=False)
    id: str
    seq: int
    turn: int
    """The `seq` of the message that this one answers, or else its own. Prompts are in this order."""
    role: Role = Field(sa_type=String)
    name: str | None = None
    text: str
    tokens: int
    created_at: datetime
    utc_offset: int | None = None
    """How many minutes the user's clock was ahead of UTC, if that is known."""
    status: Status = Field(default="complete", sa_type=String)
    """A tool call is `pending` until it has its result."""
    reply_to: str | None = None
    hidden: list[list[int]] | None = Field(default=None, sa_type=JSON)
    """Spans that the owner asked to have forgotten. With `WHOLE` among them, all of it is."""
    secrets: list[list[int]] | None = Field(default=None, sa_type=_JSON_OR_NULL)
    """Spans that hold a password, a key or a card number. None until they have been looked for."""
    details: Json | None = Field(default=None, sa_type=JSON)
    """A reply's sources, usage and budget, or a tool call's id and arguments."""
    superseded: bool = False
    """An edit or another answer took its place. It is kept, but no model sees it unless it is restored."""
    follows: int | None = None
    """While superseded, the `seq` of the message before it in its branch, or 0 if there is none."""
    pictures: list[str] | None = Field(default=None, sa_type=_JSON_OR_NULL)
    """The ids of the pictures that came with it. A deleted picture stays listed."""
    rating: Thumb | None = Field(default=None, sa_type=String)
    """What its owner thought of a reply. No model sees this, or the comment."""
    rating_comment: str | None = None
    rated_at: datetime | None = None

    @property
    def local_time(self) -> datetime:
        """When it was sent, on the user's clock. Every day that a prompt shows comes from this."""
        return local_time(self.created_at, self.utc_offset)

    @property
    def sources(self) -> list[dict[str, Any]]:
        """What a reply or a tool call cites."""
        return list((self.details or {}).get("sources", ()))

    @property
    def handoff_event(self) -> HandoffEvent | None:
        """What it records, if it is a handoff's note."""
        return (self.details or {}).get("handoff")

    @property
    def is_empty(self) -> bool:
        return not (self.text or self.pictures)

    @property
    def is_hidden(self) -> bool:
        """Whether the whole message is hidden from models."""
        return WHOLE in (self.hidden or ())

    @property
    def visible_text(self) -> str:
        """The text for the verbatim turns of a prompt. Masking a part keeps every offset."""
        return REMOVED if self.is_hidden else mask(self.text, self.hidden)

    @property
    def remembered_text(self) -> str:
        """The text for recall, summaries and briefs: without secrets, and empty if it is hidden whole."""
        return "" if self.is_hidden else mask(self.visible_text, self.secrets)

    @property
    def short_name(self) -> str:
        return shorten_name(self.name)


IS_LIVE = col(Message.superseded).is_(False)
# A literal, because a database picks a partial index only when it can see the value.
IS_SUPERSEDED = col(Message.superseded) == literal_column("true")
IS_SPOKEN = text(_SPOKEN)
"""Matches what a person would count as messages: no tool calls, notes or superseded turns."""
IS_TOOL_CALL = col(Message.role) == literal_column("'tool'")
IS_PENDING = col(Message.status) == literal_column("'pending'")
HANDOFF_EVENT = col(Message.details)["handoff"].as_string()


class Tombstone(SQLModel, table=True):
    """The hashed address of a deleted message. It outlives the owner, so no resend restores the text."""

    key: str = Field(primary_key=True)


class Summary(SQLModel, table=True):
    """A node of a conversation's summary tree. Level 0 summarises turns; higher levels merge summaries."""

    __table_args__ = (
        partial_index("ix_summary_roots", "conversation_pk", "first_turn", where="parent_pk IS NULL"),
        partial_index("ix_summary_stale", "conversation_pk", where="text IS NULL"),
        NEVER_REUSE_KEYS,
    )

    pk: int = primary_key()
    conversation_pk: int = belongs_to("conversation")
    parent_pk: int | None = refers_to("summary")
    level: int = 0
    first_turn: int
    last_turn: int
    started_at: datetime
    ended_at: datetime
    start_utc_offset: int | None = None
    end_utc_offset: int | None = None
    text: str | None
    """None from an erasure in its range until upkeep has written it again."""
    passed_over: list[str] | None = Field(default=None, sa_type=JSON)
    """The ids of the messages in its range that the model would not read, in whole or in part."""
    branch_key: str | None = None
    """Set while it is put aside with a superseded branch: a hash of which messages it stands for."""

    @property
    def local_start(self) -> datetime:
        """When its first message was sent, on the user's clock."""
        return local_time(self.started_at, self.start_utc_offset)

    @property
    def local_end(self) -> datetime:
        """When its last message was sent, on the user's clock."""
        return local_time(self.ended_at, self.end_utc_offset)


class CompactionResult(SQLModel, table=True):
    """What one of compaction's model calls returned, kept so that no text is paid for twice."""

    __tablename__ = "compaction_result"

    conversation_pk: int = belongs_to("conversation", primary_key=True, index=False)
    key: str = Field(primary_key=True)
    first_turn: int
    last_turn: int
    only_seq: int | None = None
    """Set if it comes from one message alone. Erasing the rest of that turn then spares it."""
    value: Json = Field(sa_type=JSON)


class LeaseRow(SQLModel, table=True):
    """A lease on one piece of work, or the pause after it failed."""

    __tablename__ = "claim"

    key: str = Field(primary_key=True)
    token: str
    expires_at: float
    failures: int = 0


def shorten_name(name: str | None) -> str:
    """Cut a speaker's name to a few tokens on one line, for prompts. No name gives an empty string."""
    return clip(" ".join(name[:200].split()), _NAME_TOKENS) if name else ""


def mask(text: str, spans: list[list[int]] | None) -> str:
    """Replace the characters in `spans` with asterisks, so that every offset stays the same."""
    if not spans:
        return text
    if WHOLE in spans:
        return "*" * len(text)
    pieces, at = [], 0
    for start, end in sorted(spans):
        if end > at:
            pieces += [text[at:start], "*" * (end - max(start, at))]
            at = end
    return "".join([*pieces, text[at:]])
