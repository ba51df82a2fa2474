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
"""The subject of a question that only points at it, with a word such as "this"."""
_SUBJECT_TOKENS = 20
_REPLY_TOKENS = 60
_INSTRUCTIONS = f"""Classify a user's question about their chat history. Do not answer it. Reply in JSON.
wants: "times" (how often), "number" (how many things), "list" (or all on one topic) or "summary" (of all).
speaker: whose messages hold the answer. subject: what to look for, in English.
Combien de fois ai-je parlé du loyer ? {{"wants":"times","speaker":"user","subject":"the rent"}}
quante volte ti ho scritto per questo? {{"wants":"times","speaker":"user","subject":"{UNNAMED}"}}
how many cities did i visit {{"wants":"number","speaker":"user","subject":"a visit to a city"}}
Welche Bücher hast du mir empfohlen? {{"wants":"list","speaker":"assistant","subject":"a book"}}
everything I have cooked {{"wants":"list","speaker":"user","subject":"something that was cooked"}}
recap where we are {{"wants":"summary","speaker":"user","subject":""}}"""


class ReadingTask(BaseModel):
    wants: Literal["times", "number", "list", "summary"]
    speaker: Literal["user", "assistant"]
    subject: str

    @property
    def kind(self) -> Kind:
        return "count" if self.wants == "times" or self.wants == "number" else self.wants

    def is_spoken_by(self, role: str) -> bool:
        return (role == "user") == (self.speaker == "user")


async def read_task(run: Run, kind: Kind | None) -> ReadingTask:
    """Return what the run's question asks for. A `kind` that the caller chose is kept.

    Without a usable reply it is a count of times, whose result lists its quotes too.
    """
    if kind == "summary":
        return ReadingTask(wants=kind, speaker="user", subject=run.question)
    request = task_request(_INSTRUCTIONS, quote("question", run.question), "map", _REPLY_TOKENS, ReadingTask)

    async def ask() -> Json:
        try:
            reply = await ask_json(run.cheap, request, ReadingTask)
        except BadModelReply:
            reply = ReadingTask(wants="times", speaker="user", subject="")
        subject = clip(" ".join(clean(reply.subject).split()), _SUBJECT_TOKENS)
        return reply.model_dump() | {"subject": subject}

    task = ReadingTask(**await run.step(request, None, ask))
    if kind and kind != task.kind:
        task.wants = "times" if kind == "count" else kind
    task.subject = task.subject or run.question
    return task
