"""Slack's many kinds of message event, reduced to one: a message as it stands at some moment."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints

from assistant.access.owners import SLACK_PREFIX
from assistant.slack.api import Identity
from assistant.slack.markup import MENTION
from memory.llm.model import Json

DELETED = 2**62
"""The version of a deleted message, which no retry can surpass."""

_WRITTEN_BY_PEOPLE = (None, "file_share", "thread_broadcast", "me_message")
_SLACKBOT = "USLACKBOT"

Timestamp = Annotated[str, StringConstraints(pattern=r"^[0-9]{1,11}\.[0-9]{6}$")]
SlackId = Annotated[str, StringConstraints(pattern=r"^[A-Z0-9]{2,30}$")]


class Payload(BaseModel):
    """The base of the models for what Slack sends. Its validation errors quote none of the input."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)


class _File(Payload):
    id: SlackId
    mode: str = ""


class _Edit(Payload):
    ts: Timestamp


class SlackMessage(Payload):
    """A message as Slack's events and history describe it."""

    ts: Timestamp
    thread_ts: Timestamp | None = None
    subtype: str | None = None
    user: SlackId | None = None
    user_team: SlackId | None = None
    bot_id: str | None = None
    text: str = ""
    files: tuple[_File, ...] = ()
    edited: _Edit | None = None

    @property
    def file_ids(self) -> list[str]:
        return [file.id for file in self.files if file.mode != "tombstone"]


class _MessageEvent(SlackMessage):
    channel: SlackId
    message: SlackMessage | None = None
    previous_message: SlackMessage | None = None

    @property
    def version(self) -> int:
        return microseconds((self.edited or self).ts)


class Command(Payload):
    """A use of the slash command."""

    channel_id: SlackId
    user_id: SlackId
    text: str = ""
    response_url: str
    trigger_id: str
    thread_ts: Timestamp | None = None
    """Slack allows no slash command in a thread, so only a button or a shortcut gives this."""


class FileDeleted(Payload):
    file_id: SlackId


@dataclass(frozen=True, slots=True)
class Change:
    """A message that was written, edited or deleted."""

    identity: Identity
    channel: str
    message: SlackMessage
    version: int
    lists_files: bool = True
    """False if the message may have files that the event leaves out."""

    @property
    def user(self) -> str:
        return self.message.user or self.identity.user

    @property
    def owner(self) -> str:
        return owner_of(self.identity, self.channel, self.user)

    @property
    def conversation(self) -> str:
        """The conversation's id. A direct chat is one conversation, and so is each thread in a channel."""
        return self.channel if is_direct(self.channel) else self.message.thread_ts or self.message.ts

    @property
    def reply_thread(self) -> str | None:
        return self.message.thread_ts if is_direct(self.channel) else self.conversation

    @property
    def is_own(self) -> bool:
        """Whether the bot wrote the message."""
        return self.message.bot_id == self.identity.bot or self.message.user == self.identity.user

    @property
    def is_for_bot(self) -> bool:
        return is_direct(self.channel) or self.identity.user in MENTION.findall(self.message.text)

    @property
    def is_for_another(self) -> bool:
        """Whether the message starts by mentioning someone else, and does not mention the bot."""
        return not self.is_for_bot and bool(MENTION.match(self.message.text))


def read_change(identity: Identity, payload: Json) -> Change | None:
    """Parse a message event into a `Change`, or return None if it is to be ignored.

    Raises pydantic's `ValidationError` for a malformed event.
    """
    event = _MessageEvent.model_validate(payload)
    new, old = event.message, event.previous_message
    # A deleted message that has replies is "changed" into a tombstone.
    if old and (event.subtype == "message_deleted" or (new and new.subtype == "tombstone")):
        change = Change(identity, event.channel, old, DELETED)
        return change if change.is_own or _is_by_person(identity, old) else None
    if event.subtype == "message_changed" and new:
        # Link previews and new replies count as changes too.
        if old and (old.text, old.file_ids) == (new.text, new.file_ids):
            return None
        change = Change(identity, event.channel, new, microseconds(event.ts))
    elif payload["type"] == "app_mention" and not event.files:
        # As a slightly older version, it gives way to the `message` event for it, whichever comes first.
        change = Change(identity, event.channel, event, event.version - 1, lists_files=False)
    else:
        change = Change(identity, event.channel, event, event.version)
    return change if _is_by_person(identity, change.message) else None


def owner_of(identity: Identity, channel: str, user: str) -> str:
    """Return the name of the memory's owner: the person in a direct chat, and otherwise the channel."""
    return owner_prefix(identity) + (user if is_direct(channel) else channel)


def owner_prefix(identity: Identity) -> str:
    """Return what the names of all the workspace's owners start with."""
    return f"{SLACK_PREFIX}{identity.team}:"


def is_direct(channel: str) -> bool:
    return channel.startswith("D")


def microseconds(ts: str) -> int:
    """Convert a Slack timestamp to a whole number of microseconds."""
    return int(ts.replace(".", ""))


def _is_by_person(identity: Identity, message: SlackMessage) -> bool:
    is_bot = message.bot_id or message.user in (None, identity.user, _SLACKBOT)
    return not is_bot and message.subtype in _WRITTEN_BY_PEOPLE
