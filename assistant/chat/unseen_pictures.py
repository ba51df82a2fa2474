"""Telling the user that a model did not get their pictures. The model is told too, but may not pass it on."""

from collections.abc import Iterable

from memory.llm.model import Completion
from memory.llm.pictures import Picture
from memory.prompt.history import History
from tools.answers.fixed_sentences import fixed_sentence


def unseen_notice(sent: int, offered: Iterable[Picture], completion: Completion | None, question: str) -> str:
    """Return a paragraph to end a reply with, unless the model saw all `sent` pictures of the question."""
    seen = sum(picture in completion.pictures for picture in offered) if completion else 0
    if seen == sent:
        return ""
    name = "some_pictures_unseen" if seen else "picture_unseen"
    return "\n\n" + fixed_sentence(name, question, seen=seen, sent=sent)


def unseen_in_turn(history: History, completion: Completion | None) -> str:
    """Return `unseen_notice` for a turn. Without words, the question has the language of the one before."""
    question = history.question
    said = (each.visible_text for each in (question, *reversed(history.recent)) if each.role == "user")
    offered = (history.pictures or {}).get(question.seq, ())
    return unseen_notice(len(question.pictures or ()), offered, completion, next(filter(None, said), ""))
