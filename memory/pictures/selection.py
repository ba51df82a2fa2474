"""Choosing the pictures that a prompt may show, in a size that suits its budget."""

import asyncio
from collections.abc import Mapping, Sequence

from sqlmodel import Session

from memory.llm.budget import Budget
from memory.llm.pictures import Picture
from memory.pictures.decoding import scaled_to
from memory.pictures.store import MAX_PICTURES, find_pictures
from memory.store.database import Database
from memory.store.tables import Message

PicturesBySeq = Mapping[int, Sequence[Picture]]
"""The pictures of some of a conversation's messages, by the message's `seq`."""


async def newest_pictures(database: Database, messages: Sequence[Message], budget: Budget) -> PicturesBySeq:
    """Return the pictures of the last messages, as many as the budget allows.

    Their size depends only on their own message, so that later prompts start the same. A turn with anything
    forgotten gives none, since a picture may show it too.
    """
    masked_turns = {message.turn for message in messages if message.hidden}
    listing = [each for each in reversed(messages) if each.pictures and each.turn not in masked_turns]
    if not listing:
        return {}
    found = await database.read(_read_newest, listing, budget)
    return await asyncio.to_thread(
        lambda: {
            seq: [scaled_to(each, budget.each_picture(len(pictures))) for each in pictures]
            for seq, pictures in found.items()
        }
    )


def _read_newest(session: Session, newest_first: Sequence[Message], budget: Budget) -> PicturesBySeq:
    found: dict[int, list[Picture]] = {}
    tokens = count = 0
    for message in newest_first[:MAX_PICTURES]:
        ids = (message.pictures or ())[:MAX_PICTURES]
        pictures = [row.picture for row in find_pictures(session, message.conversation_pk, ids)]
        tokens += sum(min(each.tokens, budget.each_picture(len(pictures))) for each in pictures)
        count += len(pictures)
        if found and (tokens > budget.pictures or count > MAX_PICTURES):
            break
        if pictures:
            found[message.seq] = pictures
    return found
