"""Finding the files of a mention. Slack's `app_mention` event may leave them out."""

import asyncio
from contextlib import suppress

from pydantic import ValidationError
from sqlmodel import Session, col, select

from assistant.slack.api import Refused, SlackApi, Unavailable, history_method
from assistant.slack.events import SlackMessage
from assistant.slack.tables import PendingEvent
from memory.store.database import Database

LOOK_UP_AFTER_SECONDS = 0.5
GIVE_UP_AFTER_SECONDS = 3.0
_POLL_SECONDS = 0.05


async def files_of_mention(database: Database, api: SlackApi, mention: PendingEvent) -> list[str]:
    """Return a mention's file ids, from its `message` event or else from Slack's copy of the message.

    The list is empty if neither comes in time, since the reply must not wait for ever.
    """
    look_up = asyncio.create_task(_look_up(api, mention))
    try:
        with suppress(TimeoutError):
            async with asyncio.timeout(GIVE_UP_AFTER_SECONDS):
                # The other event may reach any node, so it is looked for in the database.
                while (files := await database.read(_from_later_event, mention)) is None:
                    if look_up.done() and (files := look_up.result()) is not None:
                        break
                    await asyncio.sleep(_POLL_SECONDS)
                return files
        return []
    finally:
        look_up.cancel()


def _from_later_event(session: Session, mention: PendingEvent) -> list[str] | None:
    """Return the files in the newest stored event that lists them for this message, if one does."""
    same = select(PendingEvent).where(
        PendingEvent.conversation_pk == mention.conversation_pk, PendingEvent.ts == mention.ts
    )
    newest_first = session.exec(same.order_by(col(PendingEvent.version).desc()))
    return next((event.files for event in newest_first if event.files is not None), None)


async def _look_up(api: SlackApi, mention: PendingEvent) -> list[str] | None:
    """Ask Slack for the mention's files. Return None if it does not say."""
    # The `message` event is seldom far behind, and look-ups are rate-limited.
    await asyncio.sleep(LOOK_UP_AFTER_SECONDS)
    method, place = history_method(mention.thread_ts if mention.is_in_thread else None)
    only_it = {"oldest": mention.ts, "latest": mention.ts, "inclusive": True}
    with suppress(Refused, Unavailable, ValidationError):
        page = await api.call(method, channel=mention.channel, **place, **only_it)
        for message in page["messages"]:
            if message["ts"] == mention.ts:
                return SlackMessage.model_validate(message).file_ids
    return None
