"""Having the cheap model say what a question about a history asks for."""

from typing import Literal

from pydantic import BaseModel

from memory.errors import BadModelReply
from memory.llm.model import Json
from memory.llm.structured import ask_json, task_request
from memory.llm.tokens import clip
from memory.text import clean, quote
from tools.answers.run import Run

Kind = Literal["count", "list", "summary"]

UNNAMED = "?"
_SUBJECT_TOKENS = 20
_REPLY_TOKENS = 60
_INSTRUCTIONS = f"""Classify a user's question about their chat history. Do not answer it. Reply in JSON.
kind: "count" (how many times), "list" (which or how many things, or all on one topic) or "summary" (of all).
speaker: whose messages hold the answer. subject: what to look for, in English.
How often did I complain about the noise? {{"kind":"count","speaker":"user","subject":"noise"}}
quante volte ti ho scritto per questo? {{"kind":"count","speaker":"user","subject":"{UNNAMED}"}}
Welche Bücher hast du mir empfohlen? {{"kind":"list","speaker":"assistant","subject":"a book"}}
how many cities did i visit {{"kind":"list","speaker":"user","subject":"a visit to a city"}}
recap where we are {{"kind":"summary","speaker":"user","subject":""}}"""


class ReadingTask(BaseModel):
    kind: Kind
    speaker: Literal["user", "assistant"]
    subject: str


async def read_task(run: Run, kind: Kind | None) -> ReadingTask:
    """Return what the run's question asks for. A `kind` that the caller chose is kept.

    Without a usable reply it is a count, whose result lists its quotes too.
    """
    if kind == "summary" or (kind and not run.cheap.info.is_small):
        return ReadingTask(kind=kind, speaker="user", subject=run.question)
    request = task_request(_INSTRUCTIONS, quote("question", run.question), "map", _REPLY_TOKENS, ReadingTask)

    async def ask() -> Json:
        try:
            reply = await ask_json(run.cheap, request, ReadingTask)
        except BadModelReply:
            reply = ReadingTask(kind="count", speaker="user", subject="")
        subject = clip(" ".join(clean(reply.subject).split()), _SUBJECT_TOKENS)
        return reply.model_dump() | {"subject": subject}

    task = ReadingTask(**await run.step(request, None, ask))
    return ReadingTask(kind=kind or task.kind, speaker=task.speaker, subject=task.subject or run.question)
