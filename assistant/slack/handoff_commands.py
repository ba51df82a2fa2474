"""Asking for a person from Slack, returning to the assistant, and the name that the desk shows."""

from collections.abc import Sequence
from contextlib import suppress

from sqlmodel import Session, col, select
from sqlmodel.sql.expression import SelectOfScalar

from assistant.service import Service
from assistant.slack.api import Refused, SlackApi, Unavailable
from assistant.slack.events import is_direct
from assistant.slack.people import People, speaker_suffix
from assistant.slack.relay import open_relay
from assistant.slack.tables import OWED, PendingEvent, ReplyTarget
from assistant.support.tables import Handoff
from memory.errors import Forbidden, NotFound
from memory.messages.log import find_conversation
from memory.store.owners import lock_owner_if_any
from memory.store.tables import Conversation, Message, Owner

_NOT_HANDED_OFF = "No person has been asked for here."


class HandoffCommands:
    """Starts and ends handoffs for people in Slack. Each command returns the response for its sender."""

    def __init__(self, service: Service, api: SlackApi, people: People) -> None:
        self._service, self._api, self._people = service, api, people

    async def ask(self, owner: str, command: PendingEvent, reason: str) -> str:
        """Put the conversation that the command means on the waiting list."""
        service = self._service
        if not service.settings.offers_handoff:
            raise Forbidden("No support desk is set up here, so I cannot ask for a person.")
        conversation = await self._conversation(owner, command) or await self._new_direct_chat(command)
        before = await service.handoffs.state(owner, conversation)
        name = await self._name(command.channel, command.user)
        await service.handoffs.request(owner, conversation, reason, name)
        await service.database.write(_relay_to_sender, owner, conversation, command)
        if before["agent"]:
            return f"{before['agent']} is in that conversation already."
        if before["state"] == "waiting":
            return "A person has been asked for already."
        return f"I have asked for a person{_where(command, conversation)}."

    async def end(self, owner: str, command: PendingEvent) -> str:
        """Withdraw the request for a person, or take the conversation back from its agent."""
        handoffs = self._service.handoffs
        conversation = await self._conversation(owner, command, only_handed_off=True)
        if conversation is None:
            raise NotFound(_NOT_HANDED_OFF)
        await handoffs.hand_back(owner, conversation, by_customer=True)
        return "You are back with the assistant."

    async def forget(self, owner: str, user: str) -> None:
        """Take an erased person's name off a channel's handoffs, and end those that nobody is left in."""
        service, theirs = self._service, f"{await self._people.name(user)} in "

        def unname(session: Session) -> Sequence[str]:
            lock_owner_if_any(session, owner)
            here = select(Handoff).join(Conversation).join(Owner).where(Owner.name == owner)
            for handoff in session.exec(here.where(col(Handoff.name).startswith(theirs, autoescape=True))):
                handoff.name = None
            said = select(Message.pk).where(
                Message.conversation_pk == Conversation.pk, Message.role == "user"
            )
            return session.exec(_conversations_of(owner).join(Handoff).where(~said.exists())).all()

        for conversation in await service.database.write(unname):
            await service.handoffs.hand_back(owner, conversation, by_customer=True)

    async def name_of_asker(self, owner: str, conversation: str) -> str | None:
        """Return the desk's name for the person who is being answered, or None outside Slack."""
        answered = select(ReplyTarget).join(Conversation).join(Owner).order_by(col(ReplyTarget.pk))
        answered = answered.where(Owner.name == owner, Conversation.id == conversation, OWED).limit(1)
        target = await self._service.database.read(lambda session: session.exec(answered).first())
        return await self._name(target.channel, target.user) if target else None

    async def _name(self, channel: str, user: str) -> str:
        """Return a name such as `Ada in #help (Slack)`, with as much as Slack will tell."""
        person, place = user, "" if is_direct(channel) else " in a channel"
        with suppress(Refused, Unavailable):  # An app may lack the scope to read channels' names.
            person = await self._people.name(user)
            if place:
                found = (await self._api.call("conversations.info", channel=channel))["channel"]
                place = " in a group chat" if found.get("is_mpim") else f" in #{found['name']}"
        return f"{person}{place} (Slack)"

    async def _conversation(
        self, owner: str, command: PendingEvent, *, only_handed_off: bool = False
    ) -> str | None:
        """Return the id of the conversation that a command means, if there is one.

        Slack does not allow a slash command in a thread, so in a channel it means the sender's latest.
        Raises `Forbidden` for a thread that only others have written in, unless the sender is an admin.
        """
        database = self._service.database
        there = _conversations_of(owner).limit(1)
        if only_handed_off:
            there = there.join(Handoff)
        if is_direct(command.channel):
            return await database.read(lambda session: session.exec(there).first())
        if command.thread_ts:
            there = there.where(Conversation.id == command.thread_ts)
        by_sender = (Message.role == "user", col(Message.name).endswith(speaker_suffix(command.user)))
        theirs = there.join(Message, col(Message.conversation_pk) == Conversation.pk).where(*by_sender)
        latest = theirs.order_by(col(Message.created_at).desc())
        own, anyones = await database.read(
            lambda session: (session.exec(latest).first(), session.exec(there).first())
        )
        if own or not (command.thread_ts and anyones):
            return own
        if not await self._people.is_admin(command.user):
            raise Forbidden("Only someone who has written in this thread, or a workspace admin, can do that.")
        return anyones

    async def _new_direct_chat(self, command: PendingEvent) -> str:
        """Return the id of a direct chat with the bot in which nothing was said yet, or raise `NotFound`."""
        if not is_direct(command.channel):
            raise NotFound("First mention me and say what you need. A person can then join that thread.")
        try:  # The command can also be given in a chat between two people, where the bot cannot post.
            await self._api.call("conversations.history", channel=command.channel, limit=1)
        except Refused:
            raise NotFound("Ask for a person in your direct chat with me.") from None
        return command.channel


def _conversations_of(owner: str) -> SelectOfScalar[str]:
    return select(Conversation.id).join(Owner).where(Owner.name == owner)


def _relay_to_sender(session: Session, owner: str, conversation: str, command: PendingEvent) -> None:
    """Have the desk's messages follow the sender, to the thread of a direct chat that they asked in."""
    lock_owner_if_any(session, owner)
    if (row := find_conversation(session, owner, conversation)) and (relay := open_relay(session, row)):
        relay.user = command.user
        if conversation == command.channel:
            relay.thread_ts = command.thread_ts


def _where(command: PendingEvent, conversation: str) -> str:
    """Say where the person will join, if that is not where the command was given."""
    if is_direct(command.channel):
        return "" if conversation == command.channel else " in your direct chat with me"
    return "" if command.thread_ts else " in the thread where you last wrote to me"
