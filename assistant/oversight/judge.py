"""Asking the cheap model whether a message was a question for the library, and one that it left open.

The model never sees the reply. One that was made up sounds as sure as one that was read.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from memory.errors import BadModelReply
from memory.llm.examples import TaskByExample
from memory.llm.model import Model
from memory.llm.tokens import clip, clip_middle
from memory.text import quote

_REPLY_TOKENS = 8
_MESSAGE_TOKENS = 200
_EARLIER_TOKENS = 60
_SUBJECT_TOKENS = 120
_PASSAGE_TOKENS = 1500
_FIXED_TOKENS = 800
"""Room for a task's examples and the message."""


@dataclass(frozen=True, slots=True)
class Inquiry:
    """A user's message, and what the library gave its turn."""

    text: str
    passages: Sequence[str] = ()
    earlier: str = ""
    """The question before it, if it may not be understood alone."""

    @property
    def quoted(self) -> str:
        earlier = clip_middle(self.earlier, _EARLIER_TOKENS)
        message = quote("message", clip_middle(self.text, _MESSAGE_TOKENS))
        return f"{quote('earlier', earlier)}\n{message}" if earlier else message


def _kind_question(subject: str, inquiry: Inquiry) -> str:
    return f"{quote('service', subject)}\n{inquiry.quoted}"


def _coverage_question(passages: str, inquiry: Inquiry) -> str:
    return f"{quote('articles', passages)}\n{inquiry.quoted}\nDo the articles answer the message?"


_HOTEL, _APP = "You answer for a hotel.", "You support a bookkeeping app."
_KIND_EXAMPLES = (
    (_HOTEL, Inquiry("is there parking"), "help"),
    (_HOTEL, Inquiry("Merci, bonne soirée !", earlier="Avez-vous un spa ?"), "chat"),
    (_APP, Inquiry("Der Export bricht immer ab."), "help"),
    (_APP, Inquiry("Who painted the Mona Lisa?"), "unrelated"),
    (_HOTEL, Inquiry("¿Está confirmada mi reserva 5521?"), "account"),
    (_HOTEL, Inquiry("and for dogs?", earlier="Do children stay free?"), "help"),
    (_APP, Inquiry("I'm Jo, and I run a bakery."), "chat"),
    (_HOTEL, Inquiry("帮我写一封求职信"), "unrelated"),
    (_APP, Inquiry("get me a human"), "person"),
    (_APP, Inquiry("学生有折扣吗？"), "help"),
    (_HOTEL, Inquiry("what did I tell you my name was?"), "chat"),
)
_KINDS = list(dict.fromkeys(kind for *_, kind in _KIND_EXAMPLES))
_KIND = TaskByExample(
    "A user writes to a service. Do not answer. Name the kind of message, in one word.\n"
    "help: a question or problem about the service, its products, prices or rules, or its field\n"
    "account: asks for the state of the user's own order or account\n"
    "person: only asks for a human\n"
    "chat: a greeting, thanks, a remark, or about this chat\n"
    "unrelated: has nothing to do with the service",
    *((_kind_question(subject, inquiry), kind) for subject, inquiry, kind in _KIND_EXAMPLES),
)

_BREAKFAST = "Breakfast is served from 7 to 10 and costs 15 euros."
_CANCELLING = "A booking can be cancelled free of charge until two days before arrival."
_COVERAGE_EXAMPLES = (
    (_BREAKFAST, "Is breakfast gluten-free?", "no"),
    (_BREAKFAST, "¿Puedo desayunar a las 11?", "yes"),
    (_CANCELLING, "我可以免费取消吗？", "yes"),
    (_CANCELLING, "Kann ich meine Buchung auf eine andere Person übertragen?", "no"),
    (_BREAKFAST, "How much is breakfast, and how much is dinner?", "no"),
    (_CANCELLING, "plans changed, how late can i call it off", "yes"),
)
_COVERAGE = TaskByExample(
    "Say yes if the articles hold what the message asks for, in any language. "
    "Say no if any of it is missing, even if they are on the same topic. Say only yes or no.",
    *((_coverage_question(text, Inquiry(asked)), answer) for text, asked, answer in _COVERAGE_EXAMPLES),
)


async def is_covered(model: Model, inquiry: Inquiry) -> bool:
    """Return whether a message's passages answer it. Without any, the model is not asked."""
    room = min(_PASSAGE_TOKENS, model.info.budget - _FIXED_TOKENS)
    if not (passages := clip("\n\n".join(inquiry.passages), max(room, _MESSAGE_TOKENS))):
        return False
    return await _choose(model, _COVERAGE, _coverage_question(passages, inquiry), ("yes", "no")) == "yes"


async def is_for_the_library(model: Model, subject: str, inquiry: Inquiry) -> bool:
    """Return whether a library on `subject` ought to answer a message."""
    question = _kind_question(clip(subject, _SUBJECT_TOKENS), inquiry)
    return await _choose(model, _KIND, question, _KINDS) == "help"


async def _choose(model: Model, task: TaskByExample, question: str, choices: Collection[str]) -> str:
    """Return the choice that the model names. Raises `BadModelReply` if it names none."""
    answer = (await task.ask(model, question, _REPLY_TOKENS)).text.casefold().lstrip(" \n*\"'`")
    if chosen := next((choice for choice in choices if answer.startswith(choice)), None):
        return chosen
    raise BadModelReply(f"{model.info.name} named none of the choices that it was given.")
