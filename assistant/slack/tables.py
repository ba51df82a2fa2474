"""The Slack adapter's tables: events that await handling, and messages that await delivery."""

from typing import Literal

from sqlalchemy import JSON, BigInteger, Index, String, literal_column
from sqlmodel import Field, SQLModel, col

from memory.store.tables import NEVER_REUSE_KEYS, belongs_to, partial_index, primary_key

EventKind = Literal["ask", "note", "edit", "delete", "command"]
"""A `note` is a message that is remembered but not answered."""


class SeenVersion(SQLModel, table=True):
    """The newest version seen of a Slack message, command or erasure, for recognising repeats.

    The row stays when its owner is erased, so that no retry from Slack undoes an erasure.
    """

    __tablename__ = "slack_seen"

    key: str = Field(primary_key=True)
    """A hash of its address."""
    version: int = Field(sa_type=BigInteger)
    """Slack's time of the change, in microseconds."""


class PendingEvent(SQLModel, table=True):
    """An acknowledged event. The row, and its text, are deleted once it has taken effect."""

    __tablename__ = "slack_event"
    __table_args__ = (NEVER_REUSE_KEYS,)

    pk: int = primary_key()
    owner_pk: int = belongs_to("owner")
    conversation_pk: int | None = belongs_to("conversation", default=None)
    """Set for messages and edits, which take effect in order. Deletions and commands wait for nothing."""
    kind: EventKind = Field(sa_type=String)
    conversation: str = ""
    channel: str = ""
    thread_ts: str | None = None
    ts: str = ""
    """The message's id in the log."""
    version: int = Field(default=0, sa_type=BigInteger)
    user: str = ""
    user_team: str | None = None
    text: str = ""
    files: list[str] | None = Field(default_factory=list, sa_type=JSON, nullable=False)
    """None, which is stored as JSON's null, if the event does not say whether the message has files."""
    response_url: str = ""

    @property
    def is_in_thread(self) -> bool:
        """Whether the message is a reply in a thread, as opposed to one that a thread may start from."""
        return self.thread_ts not in (None, self.ts)


class ReplyTarget(SQLModel, table=True):
    """Where one reply, agent's message or note about a handoff goes. Its text is read from the log."""

    __tablename__ = "slack_answer"
    __table_args__ = (
        partial_index("ix_slack_answer_owed", "conversation_pk", "pk", where="status = 'owed'"),
        NEVER_REUSE_KEYS,
    )

    pk: int = primary_key()
    conversation_pk: int = belongs_to("conversation")
    question: str
    """The id in the log of the message to answer, which is its `ts` in Slack. Empty if this is no reply."""
    message: str | None = None
    """The id in the log of the message to show. For a reply, it is known only once that has been written."""
    channel: str
    thread_ts: str | None = None
    user: str
    user_team: str
    status: Literal["owed", "settled"] = Field(default="owed", sa_type=String)
    is_withdrawn: bool = False
    """Somebody deleted its draft in Slack, so the reply is erased as soon as there is one."""

    @property
    def is_reply(self) -> bool:
        return bool(self.question)


OWED = col(ReplyTarget.status) == literal_column("'owed'")


class Relay(SQLModel, table=True):
    """A handed-off conversation whose log is passed on to Slack. The row goes when nothing more can come."""

    __tablename__ = "slack_relay"

    conversation_pk: int = belongs_to("conversation", primary_key=True, index=False)
    channel: str
    thread_ts: str | None = None
    user: str
    user_team: str
    """These four are the place and the sender of the last question."""
    through_seq: int
    """Every message up to here that Slack lacks has its `ReplyTarget`."""


class Post(SQLModel, table=True):
    """One Slack message of a reply. Its row is stored before it is sent, so that it is never sent twice."""

    __tablename__ = "slack_post"
    __table_args__ = (Index("ix_slack_post_address", "channel", "ts"), NEVER_REUSE_KEYS)

    pk: int = primary_key()
    answer_pk: int = belongs_to("slack_answer")
    channel: str
    ts: str | None = None
    """None until Slack is known to have it."""
