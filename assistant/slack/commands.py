"""The /threadkeep command: seeing what is remembered, erasing it, and asking for a person."""

from collections import defaultdict
from collections.abc import Sequence

from sqlalchemy import func
from sqlmodel import Session, col, delete, select

from assistant.service import Service
from assistant.slack.events import is_direct
from assistant.slack.handoff_commands import HandoffCommands
from assistant.slack.inbox import refuse_earlier
from assistant.slack.intake import FILES
from assistant.slack.people import People, speaker_suffix
from assistant.slack.tables import PendingEvent, ReplyTarget
from memory.errors import Forbidden, NotFound
from memory.key_info.facts import USER, Fact
from memory.store.owners import lock_owner
from memory.store.tables import Conversation, Message, Owner

HELP = """\
/threadkeep memory [word]: what I remember here
/threadkeep forget CODE: forget one fact or file from that list
/threadkeep forget me: erase what you wrote and shared here, and my replies to it
/threadkeep forget everything: erase all that I remember here"""
_HANDOFF_HELP = """
/threadkeep person [reason]: ask for a person from the support desk
/threadkeep assistant: withdraw that, and go back to me"""

_MAX_LINES = 25
_LINE_CHARS = 140
_CODE_CHARS = 6
_IDS_A_DELETION = 200
_STAYS_IN_SLACK = "The messages themselves stay in Slack."
_AFTER_A_FACT = (
    "The sentence that said it, and the messages that repeat it, are hidden from me, though still stored. "
    "I can still see files and other key info, and may have missed a mention in wholly different words."
)
_AFTER_A_FILE = (
    "My replies that cite or repeat it are hidden from me, though still stored. I can still see what people "
    "wrote, and any reply that used wholly different words and no citation. The file stays in Slack."
)


class Commands:
    def __init__(self, service: Service, people: People, handoffs: HandoffCommands) -> None:
        self._service = service
        self._handoffs = handoffs
        self._people = people

    async def run(self, owner: str, command: PendingEvent) -> str:
        """Run a command, and return the response for its sender.

        Raises `Forbidden` or `NotFound` with a message that is meant for the sender too.
        """
        match command.text.lower().split():
            case ["memory", *words]:
                return await self._show(owner, words)
            case ["forget", "me" | "everything" as scope]:
                if scope == "everything":
                    await self._require_admin(command)
                return f"This cannot be undone. To go ahead, send: /threadkeep forget {scope} confirm"
            case ["forget", "me", "confirm"] if not is_direct(command.channel):
                await self._forget_speaker(owner, command)
                return f"I have erased what you wrote and shared here. {_STAYS_IN_SLACK}"
            case ["forget", "me" | "everything", "confirm"]:
                await self._require_admin(command)
                await self._service.database.write(refuse_earlier, owner, "", command.version)
                await self._service.eraser.delete_owner(owner)
                return f"I have erased everything that I remembered here. {_STAYS_IN_SLACK}"
            case ["forget", code]:
                return await self._forget_one(owner, command, code)
            case ["person", *_]:
                return await self._handoffs.ask(owner, command, " ".join(command.text.split()[1:]))
            case ["assistant"]:
                return await self._handoffs.end(owner, command)
        return HELP + _HANDOFF_HELP if self._service.settings.offers_handoff else HELP

    async def _show(self, owner: str, words: Sequence[str]) -> str:
        """List the key info and files whose lines contain all of `words`."""
        service = self._service
        messages = await service.database.read(_count_messages, owner)
        facts = [f"{_code(fact)}  {_describe(fact)}" for fact in await service.key_info.listed(owner)]
        files = [
            f"{each.id}  {each.filename}  {each.remarks}" for each in await service.documents.list(owner)
        ]
        if not (messages or facts or files):
            return "I remember nothing here."
        lines = [f"Messages that I remember here: {messages:,}"]
        for title, entries, width in (("Key info", facts, _LINE_CHARS), ("Files", files, 2 * _LINE_CHARS)):
            if matching := [each for each in entries if all(word in each.lower() for word in words)]:
                lines += [
                    "",
                    f"{title}:",
                    *(" ".join(each.split())[:width] for each in matching[:_MAX_LINES]),
                ]
            if len(matching) > _MAX_LINES:
                lines.append(f"… and {len(matching) - _MAX_LINES:,} more. Add a word to narrow the list.")
        return "\n".join([*lines, "", "To erase one: /threadkeep forget CODE"])

    async def _forget_one(self, owner: str, command: PendingEvent, code: str) -> str:
        """Erase the fact or file with this code. In a channel, someone else's needs an admin."""
        service = self._service
        for fact in await service.key_info.listed(owner):
            if _code(fact) == code:
                if not fact.current.subject.endswith(speaker_suffix(command.user)):
                    await self._require_admin(command)
                await service.forget(owner, fact.current.fact_id)
                return f"I have forgotten this: {fact.current.key}. {_AFTER_A_FACT} {_STAYS_IN_SLACK}"
        for entry in await service.documents.list(owner):
            if entry.id.lower() == code:
                _, shared = await service.database.read(_written_by, owner, command.user)
                if entry.id not in shared:
                    await self._require_admin(command)
                await service.documents.delete(owner, entry.id)
                return f"I have forgotten this: {entry.filename}. {_AFTER_A_FILE}"
        raise NotFound("Nothing here has that code. See /threadkeep memory")

    async def _forget_speaker(self, owner: str, command: PendingEvent) -> None:
        """Erase the sender's messages and files in a channel, and the replies to them."""

        def drop_waiting_events(session: Session) -> None:
            refuse_earlier(session, owner, command.user, command.version)
            theirs = (
                col(PendingEvent.owner_pk) == lock_owner(session, owner).pk,
                col(PendingEvent.user) == command.user,
            )
            session.exec(delete(PendingEvent).where(*theirs, col(PendingEvent.kind) != "command"))

        service = self._service
        await service.database.write(drop_waiting_events)
        await service.database.scrub()  # Their waiting messages may be all that there is to erase.
        # Files go first and replies before questions, so that after a crash the rest can still be found.
        while any(found := await service.database.read(_written_by, owner, command.user)):
            messages, files = found
            for file in files:
                await service.documents.delete(owner, file)
            for conversation, ids in messages.items():
                for at in range(0, len(ids), _IDS_A_DELETION):
                    await service.eraser.delete_messages(owner, conversation, ids[at : at + _IDS_A_DELETION])
        await self._handoffs.forget(owner, command.user)

    async def _require_admin(self, command: PendingEvent) -> None:
        if not is_direct(command.channel) and not await self._people.is_admin(command.user):
            raise Forbidden("Only a workspace admin can erase what others said. See /threadkeep forget me")


def _code(fact: Fact) -> str:
    """Return the short code by which a command names a fact.

    It comes from the id, because a place in the list could come to mean another fact.
    """
    return fact.current.fact_id[:_CODE_CHARS]


def _describe(fact: Fact) -> str:
    current = fact.current
    return f"{current.key}: {current.value}" + ("" if current.subject == USER else f" — {current.subject}")


def _count_messages(session: Session, owner: str) -> int:
    return session.exec(
        select(func.count()).select_from(Message).join(Owner).where(Owner.name == owner)
    ).one()


def _written_by(session: Session, owner: str, user: str) -> tuple[dict[str, list[str]], set[str]]:
    """Return the ids of a person's messages by conversation, after the replies to them, and their files."""
    channel = (
        select(Conversation.id, Message.id, Message.reply_to, Message.details)
        .select_from(Message)
        .join(Conversation)
        .join(Owner, col(Owner.pk) == Message.owner_pk)
        .where(Owner.name == owner)
    )
    theirs = session.exec(channel.where(col(Message.name).endswith(speaker_suffix(user)))).all()
    # Reply targets also name the questions that the person has since deleted.
    answered = select(ReplyTarget.question).join(Conversation).join(Owner).where(Owner.name == owner)
    asked = {id for _, id, _, _ in theirs} | set(session.exec(answered.where(ReplyTarget.user == user)))
    replies = [row for row in session.exec(channel.where(Message.role == "assistant")) if row[2] in asked]
    sent_to_them = select(ReplyTarget.message).where(
        ReplyTarget.conversation_pk == Message.conversation_pk, ReplyTarget.user == user
    )
    by_agents = session.exec(channel.where(Message.role == "agent", col(Message.id).in_(sent_to_them))).all()
    messages = defaultdict(list)
    for conversation, id, _, _ in (*by_agents, *replies, *theirs):
        messages[conversation].append(id)
    return messages, {file for *_, details in theirs for file in (details or {}).get(FILES, ())}
