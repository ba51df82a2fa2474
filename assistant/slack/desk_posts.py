"""Shows an agent's message or a handoff's note in Slack."""

import hashlib
from datetime import timedelta

from sqlmodel import Session

from assistant.slack.blocks import agent_posts, note_post
from assistant.slack.posts import Posts
from assistant.slack.tables import ReplyTarget
from assistant.support.transition import UNNAMED_AGENT
from memory.errors import NotFound
from memory.llm.model import Json
from memory.messages.log import find_message
from memory.store.database import Database
from memory.store.tables import Conversation, Message

_CLOCK_MARGIN = timedelta(minutes=10)
_NOTES_WITH_BUTTON = ("asked", "joined", "lapsed")


async def show_desk_message(database: Database, target: ReplyTarget, posts: Posts) -> None:
    """Post what Slack lacks of a target's message. If that was erased, remove what was posted of it."""
    message, since = await database.read(_read, target)
    if message and message.status == "failed":
        return  # The desk was told of its refusal just before a crash, and may have sent it again.
    # Unlike a reply, it follows no message of Slack's, so after a crash it is recognised by its block.
    block_id = hashlib.blake2b(f"{target.message}".encode(), digest_size=16).hexdigest()
    await posts.resume(since, block_id)
    try:
        await (posts.show_verbatim(_pages(message, block_id)) if message else posts.show(""))
    except NotFound:
        await posts.show("")


def _read(session: Session, target: ReplyTarget) -> tuple[Message | None, str]:
    """Return a target's message, and a Slack timestamp before which it cannot have been posted."""
    conversation = session.get(Conversation, target.conversation_pk)
    if conversation is None:
        return None, "0"
    message = find_message(session, conversation, target.message or "")
    # A client may date its message in the future.
    stored_at = min(message.created_at, conversation.updated_at) if message else conversation.created_at
    return message, f"{max((stored_at - _CLOCK_MARGIN).timestamp(), 0):.6f}"


def _pages(message: Message, block_id: str) -> list[Json]:
    if message.role == "agent":
        return agent_posts(message.name or UNNAMED_AGENT, message.text, block_id)
    # The log's words for this one are about "the customer", who is the reader here.
    text = f"{message.name} left the conversation." if message.handoff_event == "dismissed" else message.text
    return [note_post(text, block_id, has_button=message.handoff_event in _NOTES_WITH_BUTTON)]
