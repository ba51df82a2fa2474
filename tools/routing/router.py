"""Choosing the route for a question from its meaning, without a model."""

import re
from collections.abc import Iterable, Sequence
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
_SURE = 0.6
_RIVAL = 0.45
_CLEAR = 0.5
_POSSIBLE = 0.15
_UNLIKELY = 0.04
_COUNT_IF_MENTIONED = 0.25
_LIKELY_JOINT = 0.6
_ASKED_TWICE: frozenset[QuestionKind] = frozenset({"look_up", "count", "list", "calculation"})
"""The kinds of which one message may ask two."""
_NO_QUESTION = (Target.prose, Target.world, Target.chat)
_BETWEEN_QUESTIONS = re.compile(r"[?？؟]\s*(?=[\w¿][^?？؟]*[?？؟])")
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
    chosen = _likeliest_route(meaning, _pieces(reader, meaning), texts)
    if not chosen.is_unsure or len(chosen.parts) > 1:
        return chosen
    least = _RIVAL * max(meaning.kinds.values())
    rivals = {kind for kind, share in meaning.kinds.items() if share >= least}
    return replace(chosen, rivals=frozenset(rivals - {chosen.intent}))


def _likeliest_route(meaning: Meaning, pieces: Sequence[Meaning], texts: Sequence[str]) -> Route:
    if _are_several(pieces, meaning):
        is_unsure = min(each.kinds[each.kind] for each in pieces) < _SURE
        parts = {each.text: each.kind for each in pieces}
        return replace(route_for("compound"), parts=parts, is_unsure=is_unsure)
    kinds = meaning.kinds
    kind, second, *_ = kinds
    if kind == "compound" and meaning.form_of(kind) == "two_questions":
        # It looks like two questions, yet does not split into two.
        return replace(route_as(pieces[0].kind if pieces else second, meaning), is_unsure=True)
    is_how_many = {kind, second} == {"count", "look_up"} and kinds[second] >= _UNLIKELY
    if is_how_many and (decided := _by_the_text(meaning, texts)):
        return replace(route_as(decided, meaning), is_unsure=decided == "count" and kinds["count"] < _SURE)
    chosen = route_as(kind, meaning)
    return replace(chosen, is_unsure=kinds[kind] < _SURE and not (chosen.phrase or chosen.unit))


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


def _pieces(reader: MeaningReader, meaning: Meaning) -> list[Meaning]:
    """Return the requests that a message may join, or nothing if it is in one piece."""
    quoted = [range(each.start() + 1, each.end()) for each in QUOTED.finditer(meaning.text)]

    def unquoted(offsets: Iterable[int]) -> list[int]:
        return [at for at in offsets if not any(at in each for each in quoted)]

    starts = unquoted(each.end() for each in _BETWEEN_QUESTIONS.finditer(meaning.text))
    if not starts and (together := meaning.forms["two_questions"]) >= _UNLIKELY:
        joints = {at: meaning.joints[at] for at in unquoted(meaning.joints)}
        # If the whole is clearly two questions, the likeliest joint will do, however weak it is.
        needed = min(_LIKELY_JOINT, max(joints.values(), default=1) if together >= _CLEAR else 1)
        starts = [at for at, share in joints.items() if share >= needed]
    if not starts:
        return []
    pieces = [reader.read(meaning.text[start:end].strip()) for start, end in pairwise([0, *starts, None])]
    return [_as_one_question(each) for each in pieces if each.share(*_NO_QUESTION) < _CLEAR]


def _as_one_question(piece: Meaning) -> Meaning:
    """Rule out that a piece is two questions. Its opening "and" makes it look like them."""
    twice = piece.forms["two_questions"]
    rest = {
        kind: (share - twice * (kind == "compound")) / (1 - twice + 1e-6)
        for kind, share in piece.kinds.items()
    }
    return replace(piece, kinds=dict(sorted(rest.items(), key=lambda each: -each[1])))


def _are_several(pieces: Sequence[Meaning], meaning: Meaning) -> bool:
    """Return whether each piece needs its own answer. "Read it, and say what it is about" needs only one."""
    kinds = {each.kind for each in pieces}
    is_asked_twice = len(pieces) > 1 and kinds <= _ASKED_TWICE
    return len(kinds) > 1 or (is_asked_twice and meaning.forms["two_questions"] >= _POSSIBLE)


def _by_the_text(meaning: Meaning, texts: Sequence[str]) -> QuestionKind | None:
    """Decide a "how many": a text that says "41 patients" states the figure, and need not be counted."""
    for word in words_of(fold(meaning.text))[:_MAX_CHECKED_WORDS]:
        mentions = [] if word in STOP_WORDS else _mentions(word, texts)
        if 20 * sum(mentions) > len(mentions):
            return "look_up"
    if meaning.kinds["count"] < _COUNT_IF_MENTIONED:
        return None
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
