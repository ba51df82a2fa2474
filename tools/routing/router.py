"""Choosing the route for a question from its meaning, without a model."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from memory.language.terms import STOP_WORDS, fold, stems_of, words_of
from tools.routing.forms import Target
from tools.routing.meaning import Meaning, MeaningReader
from tools.routing.routes import Counted, QuestionKind, Route, Strategy

_STRATEGIES: dict[QuestionKind, Strategy] = {
    "look_up": "find",
    "summary": "summarize",
    "development": "refine",
    "compound": "decompose",
}
_UNITS = {
    "count_pages": "page",
    "count_chapters": "chapter",
    "count_sections": "section",
    "count_articles": "article",
}
_COUNTED: dict[str, Counted] = {
    "count_records": "records",
    "list_records": "records",
    "count_absent": "records",
    "count_events": "events",
}
_SURE = 0.35
_CLEAR = 0.5
_POSSIBLE = 0.15
_SURE_JOINT: dict[QuestionKind, float] = {"look_up": 0.85, "count": 0.6, "list": 0.85, "calculation": 0.85}
"""How likely a joint must be between two questions of the same kind."""
_NO_QUESTION = (Target.prose, Target.world, Target.chat)
_MAX_PHRASE_WORDS = 4
_FEWEST_MENTIONS = 3
_FEWEST_LETTERS = 3
_MAX_CHECKED_WORDS = 12
# An apostrophe inside a word neither opens nor closes a quotation.
QUOTED = re.compile(
    r"[\"“„«「『`]\s*([^\"“”»」』`]{1,80}?)\s*[\"“”»」』`]|(?<![a-zA-Z])['‘](.{1,80}?)['’](?![a-zA-Z])"
)


def route(reader: MeaningReader, question: str, texts: Sequence[str] = ()) -> Route:
    """Choose the route for a question.

    `texts` are the documents, which decide an unclear "how many" between a count and a look-up.
    """
    meaning = reader.read(question)
    if parts := _parts(reader, meaning):
        return replace(route_for("compound"), parts=parts)
    kinds = meaning.kinds
    kind, second, *_ = kinds
    if {kind, second} == {"count", "look_up"} and kinds[second] >= _POSSIBLE:
        kind = _by_the_text(meaning, texts) or kind
    chosen = route_as(kind, meaning)
    return replace(chosen, is_unsure=max(kinds.values()) < _SURE and not (chosen.phrase or chosen.unit))


def route_for(intent: QuestionKind) -> Route:
    """Return the usual route for a kind of question."""
    return Route(intent, _STRATEGIES.get(intent, "map_reduce"))


def route_as(kind: QuestionKind, meaning: Meaning) -> Route:
    """Return the route for a question of a known kind, with the details that its wording gives."""
    if kind == "occurrences":
        if phrase := phrase_in(meaning):
            return replace(route_for(kind), phrase=phrase)
        return replace(route_for("count"), subject=meaning.subject, counted="events")
    form = meaning.form_of(kind)
    is_clear = meaning.forms[form] >= _CLEAR
    return replace(
        route_for(kind),
        unit=_unit(meaning, form),
        subject=meaning.subject,
        counted=_COUNTED.get(form, "things"),
        is_negated=form == "count_absent" and is_clear,
        parts={meaning.text: "count"} if form == "count_difference" else {},
    )


def could_be_a_count(meaning: Meaning) -> bool:
    return meaning.kinds["count"] >= _POSSIBLE


def phrase_in(meaning: Meaning) -> str | None:
    """Return the words whose occurrences a question counts: those in quotation marks, or a few others."""
    if quoted := QUOTED.search(meaning.text):
        return quoted[1] or quoted[2]
    phrase = meaning.phrase
    return phrase if phrase and len(phrase.split()) <= _MAX_PHRASE_WORDS else None


def _unit(meaning: Meaning, form: str) -> str | None:
    """Return the part of a document that the question counts, if it clearly counts one."""
    is_clear = sum(meaning.forms[each] for each in _UNITS) >= _CLEAR
    return _UNITS.get(form) if is_clear else None


def _parts(reader: MeaningReader, meaning: Meaning) -> Mapping[str, QuestionKind]:
    """Return the questions that a message joins, each with its kind, or nothing if it is one question."""
    quoted = [range(each.start() + 1, each.end()) for each in QUOTED.finditer(meaning.text)]
    if not (joints := [at for at in meaning.joints if not any(at in each for each in quoted)]):
        return {}
    pieces = [reader.read(meaning.text[start:end].strip()) for start, end in pairwise([0, *joints, None])]
    parts = {each.text: each.kind for each in pieces if each.share(*_NO_QUESTION) < _CLEAR}
    if len(kinds := set(parts.values())) != 1:
        return parts
    # "Read it, and tell me what it is about" asks for one summary.
    is_joined = min(meaning.joints[at] for at in joints) >= _SURE_JOINT.get(kinds.pop(), 1)
    return parts if is_joined and len(parts) > 1 else {}


def _by_the_text(meaning: Meaning, texts: Sequence[str]) -> QuestionKind | None:
    """Decide a "how many": a text that says "41 patients" states the figure, and need not be counted."""
    for word in words_of(fold(meaning.text))[:_MAX_CHECKED_WORDS]:
        mentions = [] if word in STOP_WORDS else _mentions(word, texts)
        if 20 * sum(mentions) > len(mentions):
            return "look_up"
    stems = stems_of(words_of(fold(meaning.subject or "")))
    return "count" if stems and len(_mentions(stems[-1][:-1], texts)) >= _FEWEST_MENTIONS else None


def _mentions(start: str, texts: Sequence[str]) -> list[bool]:
    """Return, for each word of the texts that starts so, whether it follows a number."""
    if len(start) < _FEWEST_LETTERS:
        return []
    pattern = re.compile(re.escape(start), re.IGNORECASE)
    befores = [
        text[max(each.start() - 2, 0) : each.start()] for text in texts for each in pattern.finditer(text)
    ]
    return [before[:1].isdigit() and before[1:] == " " for before in befores if not before[-1:].isalnum()]
