"""Finding the phrases of a text that name a time, by one small grammar for every language."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache, partial

from memory.language.date_words import ENGLISH, DateWord, rivals_of, tokens_of, vocabulary
from memory.language.periods import Period

_YEARS_BACK = 10
_POSSIBLE = 0.5
"""A language is tried if it fits the text at least this well. English always is."""

_YEARS = range(1900, 2100)
_YEAR = r"(?P<year>\d{4})"
_IN_FIGURES = [
    re.compile(rf"(?<![\da-z]){pattern}(?!\d)")
    for pattern in (
        rf"{_YEAR}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)(?:t[\d:.]{{2,18}}(?:z|[+-]\d\d:\d\d)?)?",
        rf"(?P<day>\d\d?)[./](?P<month>\d\d?)[./]{_YEAR}",
        rf"(?P<month>\d\d?)/(?P<day>\d\d?)/{_YEAR}",
        rf"(?<!-){_YEAR}-(?P<month>0\d|1[0-2])(?![-a-z])",
        rf"(?<![-_]){_YEAR}(?:(?![-_a-z])|(?=-\d{{4}}(?![-\w])))",
        rf"(?<=(?<![-\w])(?:19|20)\d\d-){_YEAR}(?![-\w])",
    )
]
_FOUR_DIGITS = re.compile(r"\d{4}")


@dataclass(frozen=True, slots=True)
class DatePhrase:
    """A phrase that names a time."""

    unit: str
    periods: Sequence[Period]
    """What it can mean, earliest first. A date without a year has one for each recent year."""
    is_relative: bool = False
    is_doubtful: bool = False
    """It is a date only if a year or a week stands beside it, as "may" is."""
    month_and_day: tuple[int, int | None] | None = None
    weekday: int | None = None
    start: int = 0
    end: int = 0


def on_calendar(month: int, day: int | None, years: Sequence[int]) -> DatePhrase:
    """Return a month or a day in each of the years that have it. February 30 is in none."""
    unit, periods = "month" if day is None else "day", []
    for year in years:
        with suppress(ValueError):
            periods.append(Period.around(date(year, month, 1 if day is None else day), unit))
    return DatePhrase(unit, periods, month_and_day=(month, day))


def _shifted(today: date, unit: str, shift: int) -> DatePhrase:
    return DatePhrase(unit, [Period.around(today, unit, shift)], is_relative=True)


def _named(today: date, named: str) -> DatePhrase:
    unit, shift = named.split()
    return _shifted(today, unit, int(shift))


def _counted(today: date, sign: str, number: str, unit: str) -> DatePhrase | None:
    # "In a day" and "in five years" are more often how long something takes.
    is_dated = sign == "-1" or unit == "week" or (unit == "day" and number != "1")
    return _shifted(today, unit, int(sign) * int(number)) if is_dated else None


def _up_to_today(today: date, unit: str, number: str = "1", which: str = "-1") -> DatePhrase | None:
    if unit == "weekend" or which != "-1":
        return _shifted(today, unit, -1) if unit == "weekend" else None
    period = Period(Period.around(today, unit, -int(number)).start, today + timedelta(1))
    return DatePhrase("days", [period], is_relative=True)


def _which_unit(today: date, which: str, unit: str) -> DatePhrase:
    return _shifted(today, unit, int(which))


def _which_weekday(today: date, which: str, weekday: str) -> DatePhrase:
    """Return the last or the coming such day. "This Monday", said on a later day, can be either."""
    ahead = int(weekday) - today.weekday()
    back, coming = -(-ahead % 7 or 7), ahead % 7 or 7
    shifts = {"-1": [back], "1": [coming], "0": [ahead] if ahead >= 0 else [back, coming]}.get(which, [])
    return DatePhrase("day", [Period.around(today, "day", shift) for shift in shifts], is_relative=True)


def _weekday_of_week(today: date, which: str, weekday: str) -> DatePhrase:
    return _shifted(today, "day", 7 * int(which) + int(weekday) - today.weekday())


def _lone_weekday(today: date, weekday: str) -> DatePhrase:
    # It is not relative, since in a message it can as well lie ahead.
    return replace(_which_weekday(today, "-1", weekday), is_relative=False, weekday=int(weekday))


def _which_month(today: date, which: str, month: str) -> DatePhrase:
    years = {"-1": -(int(month) >= today.month), "1": int(month) <= today.month}.get(which, 0)
    return on_calendar(int(month), None, [today.year + years])


def _month(today: date, month: str, figure: str | None = None) -> DatePhrase | None:
    if figure and not 1 <= int(figure) <= 31:
        return None
    years = range(today.year - _YEARS_BACK, today.year + 1)
    return on_calendar(int(month), int(figure) if figure else None, years)


def _no_date(today: date, **_: str) -> DatePhrase:
    return DatePhrase("none", [])


_Reader = Callable[..., DatePhrase | None]
_GRAMMAR: dict[str, _Reader] = {
    "named": _named,
    "which one_unit": _which_unit,
    "one_unit which_after": _which_unit,
    "which one_unit of": _no_date,  # "The last week of term"
    "which weekday": _which_weekday,
    "weekday which_after": _which_weekday,
    "which month": _which_month,
    "month which_after": _which_month,
    "sign number unit": _counted,
    "number unit sign_after": _counted,
    "past one_unit": _up_to_today,
    "past number unit": _up_to_today,
    "which number unit": _up_to_today,
    "figure day_mark? day_mark? month": _month,
    "figure day_mark? day_mark? short_month": _month,
    "month_first figure day_mark?": _month,
    "short_month_first figure day_mark?": _month,
    "month": _month,
    "short_month": _month,
    "lone_weekday": _lone_weekday,
    "weekday": _lone_weekday,
    "no_date": _no_date,
}
# 上周五 is the Friday of last week. 上 and 下 are too common to count before a month or a number.
_EXCEPTIONS: dict[tuple[str, str], _Reader | None] = {("zh", "which weekday"): _weekday_of_week} | {
    (language, rule): None for language in ("zh", "ja") for rule in ("which month", "which number unit")
}
_RULES_FROM = {
    first: [(rule, rule.split()[1:]) for rule in _GRAMMAR if rule.split()[0] == first]
    for first in {rule.split()[0] for rule in _GRAMMAR}
}
_ARGUMENT = re.compile(r"(?:one_|lone_|short_)?(named|which|unit|weekday|month|sign|number|figure)")


class PhraseFinder:
    """Reads one folded text, in time that grows with its length."""

    def __init__(self, folded: str, today: date) -> None:
        self._today, self._vocabulary = today, vocabulary()
        self._in_figures = list(_in_figures(folded))
        self._tokens, self._spans = tokens_of(folded)
        self._likelihoods = self._vocabulary.likelihoods(self._tokens)
        languages = {ENGLISH} | {each for each, fit in self._likelihoods.items() if fit >= _POSSIBLE}
        self._words_at = cache(partial(self._vocabulary.words_at, self._tokens, languages=languages))

    def phrases(self) -> list[DatePhrase]:
        """Return the phrases in order. Of those that overlap, the first and then the longest is kept."""
        found: list[DatePhrase] = []
        for phrase in sorted(
            [*self._in_figures, *self._in_words()], key=lambda each: (each.start, -each.end)
        ):
            if not found or phrase.start >= found[-1].end:
                found.append(phrase)
        return found

    def _in_words(self) -> Iterator[DatePhrase]:
        for start in range(len(self._tokens)):
            matches = [
                (rule, words)
                for first in self._words_at(start)
                for rule, rest in _RULES_FROM.get(first.kind, ())
                for words in self._matches(rest, [first], first.language)
            ]
            readings = [each for rule, words in matches if (each := self._read(rule, words, start))]
            if readings:
                best = max(readings, key=lambda each: (each.end, not each.is_doubtful))
                # Hindi has one word for yesterday and tomorrow.
                same = (each for each in readings if (each.end, each.unit) == (best.end, best.unit))
                yield replace(best, periods=_all_periods(same)) if best.is_relative else best

    def _matches(
        self, kinds: Sequence[str], words: list[DateWord], language: str | None
    ) -> Iterator[list[DateWord]]:
        """Yield each way to follow `words` with words of these kinds, all in one language."""
        if not kinds:
            yield words
            return
        for word in self._words_at(words[-1].end):
            if word.kind == kinds[0].rstrip("?") and (not language or word.language in (language, None)):
                yield from self._matches(kinds[1:], [*words, word], language or word.language)
        if kinds[0].endswith("?"):
            yield from self._matches(kinds[1:], words, language)

    def _read(self, rule: str, words: list[DateWord], start: int) -> DatePhrase | None:
        language = next(word.language for word in words if word.language)
        reader = _EXCEPTIONS.get((language, rule), _GRAMMAR[rule])
        arguments = {name[1]: word.value for word in words if (name := _ARGUMENT.match(word.kind))}
        phrase, end = None, words[-1].end
        with suppress(ValueError, OverflowError):  # "999 years ago" may lie before the calendar starts.
            phrase = reader and reader(self._today, **arguments)
        if phrase is None:
            return None
        is_doubtful = self._is_doubtful(rule, words, language, start)
        return replace(
            phrase, start=self._spans[start][0], end=self._spans[end - 1][1], is_doubtful=is_doubtful
        )

    def _is_doubtful(self, rule: str, words: list[DateWord], language: str, start: int) -> bool:
        """Return whether words that could name a time more likely mean something else here."""
        traits, end = self._vocabulary.traits, words[-1].end
        if end - start == len(self._tokens):
            return False
        last, is_likeliest = self._tokens[end - 1], self._likelihoods[language] == 1
        if rule == "which month":  # "This may take a while"
            goes_on = "".join(self._tokens[end : end + 1]).isalpha()
            return language == ENGLISH and words[0].value == "0" and last in traits["homograph"] and goes_on
        if len(words) > 1:
            return "short_month" in rule and language != ENGLISH and not is_likeliest
        if language == ENGLISH and rule != "named":
            is_cued = start > 0 and self._tokens[start - 1] in traits["cue"]
            return not is_cued and not (rule == "month" and last in traits["distinctive"])
        if end - start == 1 and last in traits["homograph"]:
            is_likeliest &= sum(self._likelihoods[each] == 1 for each in rivals_of(language)) == 1
        elif rule == "named":
            return False
        return rule in ("short_month", "weekday") or not is_likeliest


def _in_figures(folded: str) -> Iterator[DatePhrase]:
    """Yield the dates and years that are written in figures. 5/3/2026 can be in March or in May."""
    readings: defaultdict[tuple[int, int], list[DatePhrase]] = defaultdict(list)
    for pattern in _IN_FIGURES if _FOUR_DIGITS.search(folded) else ():
        for match in pattern.finditer(folded):
            parts = {part: int(figure) for part, figure in match.groupdict().items()}
            if (year := parts["year"]) in _YEARS:
                readings[match.span()].append(
                    on_calendar(parts["month"], parts.get("day"), [year])
                    if "month" in parts
                    else DatePhrase("year", [Period.around(date(year, 1, 1), "year")])
                )
    for (start, end), same in readings.items():
        yield DatePhrase(same[0].unit, _all_periods(same), start=start, end=end)


def _all_periods(readings: Iterable[DatePhrase]) -> list[Period]:
    return sorted({period for reading in readings for period in reading.periods})
