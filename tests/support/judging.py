"""A shop whose library knows only about refunds, and a model that judges its customers' messages."""

import re
from datetime import timedelta

from sqlmodel import update

from assistant.oversight.unanswered import LibraryQuestion
from memory.store.tables import now
from tests.support.stored import upload

REFUNDS = "# Refunds\n\nA refund reaches the original payment method within five working days."


def judged_message(body):
    """Return the message that a request asks the model to judge, or None for any other request."""
    found = re.search(r"<message>\n(.*)\n</message>", str(body["messages"][-1]["content"]))
    return found and found[1]


def judging(body):
    """Take questions for the library's, and only "how long" for answered."""
    if not (message := judged_message(body)):
        return None
    if "<articles>" in body["messages"][-1]["content"]:
        return "Yes." if "How long" in message else "No."
    return "help" if message.endswith("?") else "chat"


async def open_shop(server):
    server.model.script = judging
    await upload(server, "refunds", REFUNDS, collection="library")


async def judge_now(server, age=timedelta(hours=1)):
    """Let the turns so far be due, and wait until they have been judged."""
    service = server.service
    earlier = update(LibraryQuestion).values(asked_at=now() - age)
    await service.database.write(lambda session: session.exec(earlier))
    await service.upkeep.finish()
