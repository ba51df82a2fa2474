"""A question that waits its turn is `queued`, and is never shown as `failed`."""

import asyncio

from alembic import command
from sqlmodel import select

from assistant.ops import schema
from assistant.slack.tables import ReplyTarget
from memory.errors import RateLimited
from memory.messages.log import NewMessage, add_message, ensure_conversation
from memory.store.owners import lock_owner
from memory.store.tables import Message
from tests.support import eventually, sqlite_only
from tests.support.model_server import Stream


def statuses(session):
    questions = select(Message.status).where(Message.role == "user")
    return list(session.exec(questions.order_by(Message.seq)))


@sqlite_only
async def test_a_question_is_queued_until_the_reply_before_it_is_done(bot, slack, model):
    finish, database = asyncio.Event(), bot.service.database
    model.script = lambda body: Stream(finish, "Fine.")
    await slack.say("One")
    await slack.say("Two")

    async def second_waits():
        return await database.read(statuses) == ["pending", "queued"]

    await eventually(second_waits)
    assert await bot.service.log.last_seq_and_halted("slack:T1:UADA", "DADA", [], 2) == (2, {})
    finish.set()
    await bot.settle()
    assert await database.read(statuses) == ["complete", "complete"]


@sqlite_only
async def test_a_question_that_is_refused_in_its_turn_has_failed(bot, slack, monkeypatch):
    async def refuse(*_, **__):
        raise RateLimited("Too many messages.")

    monkeypatch.setattr(bot.service.replies, "accept", refuse)
    await slack.say("One")
    await bot.settle()
    assert await bot.service.database.read(statuses) == ["failed"]


async def test_the_migration_tells_waiting_questions_from_failed_ones(database):
    def store_and_migrate(session):
        conversation = ensure_conversation(session, lock_owner(session, "ada"), "c")
        place = {"conversation_pk": conversation.pk, "channel": "C1", "user": "U1", "user_team": "T1"}
        for id in ("owed", "settled", "not in Slack"):
            add_message(session, conversation, NewMessage(id, "user", "Hello?", status="failed"))
        session.add_all(ReplyTarget(question=id, status=id, **place) for id in ("owed", "settled"))
        session.flush()
        config = schema._config(session.connection())
        command.stamp(config, "0012")
        command.upgrade(config, "0013")

    await database.write(store_and_migrate)
    assert await database.read(statuses) == ["queued", "failed", "failed"]
