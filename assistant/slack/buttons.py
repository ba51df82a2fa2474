"""The buttons and the shortcut: agreeing to a cost, asking for a person, and returning to the assistant."""

import logging
from dataclasses import replace

from pydantic import Field, Json

from assistant.chat.confirmations import words_of_consent
from assistant.slack.api import Identity, Refused, SlackApi, Unavailable
from assistant.slack.events import (
    Change,
    Command,
    Payload,
    SlackId,
    SlackMessage,
    Timestamp,
    is_direct,
    microseconds,
)
from assistant.slack.tables import ReplyTarget
from memory.store.database import Database

log = logging.getLogger(__name__)

CONFIRM = "confirm"
PERSON, ASSISTANT = "person", "assistant"
"""The ids of the shortcut and the button, which are also the words of the commands that they stand for."""


class _Place(Payload):
    """The button's value. Slack does not say which thread a notice was shown in."""

    reply: str
    thread_ts: Timestamp | None


class _Action(Payload):
    action_ts: Timestamp
    value: Json[_Place]


class _Named(Payload):
    id: SlackId


class Press(Payload):
    """A press of the button, as Slack reports it."""

    user: _Named
    channel: _Named
    actions: list[_Action] = Field(min_length=1)
    response_url: str

    async def as_change(self, database: Database, identity: Identity) -> Change:
        """Return the press as a message that agrees. Raises if the question is no longer open."""
        ts, place = self.actions[0].action_ts, self.actions[0].value
        message = SlackMessage(ts=ts, thread_ts=place.thread_ts, user=self.user.id)
        change = Change(identity, self.channel.id, message, microseconds(ts))
        text = await database.read(words_of_consent, change.owner, change.conversation, place.reply, ts)
        return replace(change, message=message.model_copy(update={"text": text}))


class MessageAction(Payload):
    """A use of the shortcut on a message, or a press of the button under a note, as Slack reports it."""

    user: _Named
    channel: _Named
    message: SlackMessage
    response_url: str
    trigger_id: str

    def as_command(self, word: str) -> Command:
        """Return the command `word`, as if it had been given in the message's thread."""
        message = self.message
        return Command(
            channel_id=self.channel.id,
            user_id=self.user.id,
            text=word,
            response_url=self.response_url,
            trigger_id=self.trigger_id,
            thread_ts=message.thread_ts or (None if is_direct(self.channel.id) else message.ts),
        )


async def offer_button(api: SlackApi, target: ReplyTarget, reply_id: str, label: str) -> None:
    """Show the button to the asker alone. A failure is only logged, since words agree as well."""
    button = {
        "type": "button",
        "action_id": CONFIRM,
        "style": "primary",
        "text": {"type": "plain_text", "text": label},
        "value": _Place(reply=reply_id, thread_ts=target.thread_ts).model_dump_json(),
    }
    place = target.model_dump(include={"channel", "user", "thread_ts"})
    try:
        await api.call(
            "chat.postEphemeral", **place, text=label, blocks=[{"type": "actions", "elements": [button]}]
        )
    except (Refused, Unavailable) as error:
        log.warning("A button was not delivered. %s", error)
