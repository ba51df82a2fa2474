"""The periods that a text names, resolved against the time that it was written, on the writer's clock."""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from itertools import accumulate

from memory.language.date_phrases import DatePhrase, PhraseFinder, on_calendar
from memory.language.date_words import tokens_of, vocabulary
from memory.language.periods import Period
from memory.language.terms import fold

_GAP_CHARS = 16
_RANGE_MARK = re.compile(r"[-–—~〜/]+|\.{2,3}")


def periods_in(folded: str, now: datetime) -> list[tuple[float, float]]:
    """Return the periods that a question asks about, as pairs of timestamps. Days begin in the zone of `now`.

    A date without a year stands for that date in each recent year. "Tomorrow" and the like are left out,
    since nothing has been said then.
    """
    today = now.date()
    phrases = _joined(folded, _phrases(folded, today), _as_range)
    periods = [
        period
        for phrase in phrases
        if not phrase.is_doubtful
        for period in _periods_of(phrase, folded, today)
        if not (phrase.is_relative and period.start > today)
    ]
    return [(_midnight(start, now), _midnight(end, now)) for start, end in dict.fromkeys(periods)]


def spell_out(folded: str, written_at: datetime) -> list[str]:
    """Return what words such as "yesterday" stood for, as in `yesterday = 2024-03-01`.

    `written_at` is on the writer's clock.
    """
    meanings = {folded[start:end]: meaning for start, end, meaning in _relative_words(folded, written_at)}
    return [f"{words} = {meaning}" for words, meaning in meanings.items()]


def with_dates_in_place(text: str, written_at: datetime) -> str:
    """Replace words such as "tomorrow" by what they stood for, as in `[2024-03-03]`.

    A small model takes such a word for its own tomorrow, whatever a note beside it says.
    """
    if not (found := _relative_words(fold(text), written_at)):
        return text
    # Folding changes the length of some letters.
    folded_offsets = list(accumulate((len(fold(letter)) for letter in text), initial=0))
    for start, end, meaning in reversed(found):
        first, after = (bisect_right(folded_offsets, offset) - 1 for offset in (start, end))
        text = f"{text[:first]}[{meaning}]{text[after:]}"
    return text


def _relative_words(folded: str, written_at: datetime) -> list[tuple[int, int, str]]:
    """Return the start, the end and the meaning of each phrase that counts from the day of writing."""
    return [
        (phrase.start, phrase.end, " or ".join(map(str, phrase.periods)))
        for phrase in _phrases(folded, written_at.date())
        if phrase.is_relative and phrase.periods and not phrase.is_doubtful
    ]


def _phrases(folded: str, today: date) -> list[DatePhrase]:
    return _joined(folded, PhraseFinder(folded, today).phrases(), _as_one_date)


def _joined(
    folded: str,
    phrases: Sequence[DatePhrase],
    join: Callable[[str, DatePhrase, DatePhrase], DatePhrase | None],
) -> list[DatePhrase]:
    """Replace each two neighbours by what `join` makes of them, if anything."""
    joined: list[DatePhrase] = []
    for phrase in phrases:
        is_near = joined and phrase.start - joined[-1].end <= _GAP_CHARS
        if is_near and (both := join(folded, joined[-1], phrase)):
            joined[-1] = replace(both, start=joined[-1].start, end=phrase.end, is_doubtful=False)
        else:
            joined.append(phrase)
    return joined


def _as_one_date(folded: str, first: DatePhrase, second: DatePhrase) -> DatePhrase | None:
    """Join a date to its year, as in "May last year", or a weekday to its week."""
    gap, _ = tokens_of(folded[first.end : second.start])
    if not vocabulary().traits["link"].issuperset(gap):
        return None
    for part, whole in ((first, second), (second, first)):
        if len(whole.periods) != 1 or whole.is_doubtful:
            continue
        start = whole.periods[0].start
        # "In 2023, may I ask"
        if part.month_and_day and whole.unit == "year" and not (part is second and part.is_doubtful):
            return replace(on_calendar(*part.month_and_day, [start.year]), month_and_day=None)
        if part.weekday is not None and whole.unit == "week" and "," not in gap:
            return DatePhrase("day", [Period.around(start, "day", part.weekday)], is_relative=True)
    return None


def _as_range(folded: str, first: DatePhrase, second: DatePhrase) -> DatePhrase | None:
    """Join two dates that have a dash or one word between them, unless that word is "and" or "or"."""
    gap = folded[first.end : second.start].strip()
    words, traits = tokens_of(gap)[0], vocabulary().traits
    is_between = _word_before(first, folded) in traits["between"]
    is_linked = len(words) == 1 and gap.isalpha() and (is_between or words[0] not in traits["conjunction"])
    is_on_calendar = not any(each.is_relative or each.weekday is not None for each in (first, second))
    are_alike = first.unit == second.unit or (is_on_calendar and "year" not in (first.unit, second.unit))
    is_doubtful = first.is_doubtful or (second.is_doubtful and not is_between)
    if is_doubtful or not are_alike or not (is_linked or _RANGE_MARK.fullmatch(gap)):
        return None
    # An end without a year takes the one that makes the range shortest.
    ranges = [Period(a.start, b.end) for a in first.periods for b in second.periods if a.start < b.start]
    shortest = min((end - start for start, end in ranges), default=timedelta())
    kept = [each for each in ranges if each.end - each.start <= shortest + timedelta(1)]
    return DatePhrase("days", kept) if kept else None


def _periods_of(phrase: DatePhrase, folded: str, today: date) -> Sequence[Period]:
    """Return a phrase's periods. After "since", that is the one from its latest start up to today."""
    begun = [period.start for period in phrase.periods if period.start <= today]
    if begun and _word_before(phrase, folded) in vocabulary().traits["since"]:
        return [Period(begun[-1], today + timedelta(1))]
    return phrase.periods


def _word_before(phrase: DatePhrase, folded: str) -> str:
    return "".join(folded[max(phrase.start - _GAP_CHARS, 0) : phrase.start].split()[-1:])


def _midnight(day: date, clock: datetime) -> float:
    return datetime.combine(day, time(), clock.tzinfo).timestamp()
