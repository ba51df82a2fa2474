"""Make memory/language/date_words.json from the data of four libraries.

    pip install -e '.[vocabulary]'
    python -m benchmarks.memory.dates.vocabulary

Reading their data takes seconds, so it is done here and not each time that a server starts.
"""

import json
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import cached_property
from importlib import import_module
from itertools import groupby, product
from os.path import commonprefix
from pathlib import Path

import Stemmer
import stopwordsiso
from babel import Locale, localedata
from babel.dates import format_timedelta, get_relative_name, tokenize_pattern
from babel.lists import format_list
from babel.units import format_unit
from unicode_rbnf import RbnfEngine

from memory.language.date_words import VOCABULARY, tokens_of
from memory.language.terms import STOP_WORDS, fold

LANGUAGES = "en de fr es pt it nl pl tr vi id ru uk ar hi th zh ja ko"

_UNSPACED = ("th", "zh", "ja", "ko")
_CASE_ENDINGS = {"ru": "аеую", "uk": "аіую"}
"""The vowels in which a month's or a weekday's name can end. CLDR has only two of its cases."""
_STEMMERS = {"de": "german", "pl": "polish", "ru": "russian", "uk": "russian", "hi": "hindi"}
_EITHER_SIDE = ("es", "it")
"""Where "last" may also stand before its noun, although CLDR has it after."""
_DAYS_IN = {"day": 1, "week": 7, "month": 30, "year": 365}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTHS = [name.lower() for name in Locale("en").months["format"]["wide"].values()]
_SHIFT = re.compile(r"(in )?(\d) (day|week|month|year)( ago)?")
_DISTINCTIVE_LETTERS = 7


def key(phrase: str) -> str:
    """Return a phrase as the reader looks it up."""
    return " ".join(tokens_of(fold(phrase))[0])


class Language:
    """Gathers one language's words, by kind and value."""

    def __init__(self, code: str, supplement: dict[str, dict[str, list[str]]]) -> None:
        self.code, self.locale = code, Locale(code)
        regional = sorted(each for each in localedata.locale_identifiers() if each.startswith(f"{code}_"))
        self.locales = [
            self.locale,
            *(each for each in map(Locale.parse, regional) if each.script in (None, "Hans")),
        ]
        self.dateparser = import_module(f"dateparser.data.date_translation_data.{code}").info
        self.stop_words = STOP_WORDS if code == "en" else stopwordsiso.stopwords(code)
        self.written: defaultdict[str, defaultdict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for kind, values in supplement.items():
            for value, phrases in values.items():
                self.add(kind, value, phrases)
        self._add_numbers()
        self._add_calendar()
        self._add_links()
        self._add_counting()
        self._add_named()
        self._add_which()
        self._add_inflections()
        self._add_parts_of_days()

    def add(self, kind: str, value: object, phrases: Iterable[str]) -> None:
        self.written[kind][str(value)] |= {phrase.strip().lower() for phrase in phrases if key(phrase)}

    def all_of(self, *kinds: str) -> set[str]:
        return {phrase for kind in kinds for phrases in self.written[kind].values() for phrase in phrases}

    @cached_property
    def ordinary_words(self) -> set[str]:
        """Its most common words, other than those for dates."""
        return set(map(key, self.stop_words)) - set(map(key, self.all_of("named", "month", "weekday")))

    def _add_numbers(self) -> None:
        engine = RbnfEngine.for_language(self.code)
        self._ordinals = set()
        for number in range(1, 100 if self.code in ("en", "zh") else 32):
            self.add("number", number, engine.format_number(number).text_by_ruleset.values())
        for ruleset in engine.rulesets:
            if ruleset.startswith("spellout-ordinal"):
                spelled = (engine.format_number(n, ruleset_names=[ruleset]).text for n in range(1, 8))
                self._ordinals |= {key(each.split()[0]) for each in spelled}
        for rule in self.dateparser.get("simplifications", ()):
            for word, meaning in rule.items():
                if word.isalpha() and str(meaning).isdigit():
                    self.add("number", meaning, [word])

    def _add_calendar(self) -> None:
        for number, english in enumerate(_MONTHS, 1):
            wide = _names(self.locales, lambda each: each.months, "wide", number)
            short = _names([self.locale], lambda each: each.months, "abbreviated", number)
            others = set(self.dateparser[english])
            whole = {each for each in others if _is_whole(each, wide)}
            self.add("month", number, wide | whole)
            short = {each.rstrip(".").lower() for each in short | others if len(each) > 2}
            short -= self.written["month"][str(number)]
            self.add("short_month", number, short | {f"{each}." for each in short})
        for number, english in enumerate(_WEEKDAYS):
            wide = _names([self.locale], lambda each: each.days, "wide", number)
            others = {each for each in self.dateparser[english] if len(each) > 4 or self.code == "zh"}
            # Alone, a name that also means "second" or "week" is seldom a weekday.
            taken = self._ordinals | set(map(key, self.dateparser["week"]))
            sure = {
                each for each in wide | others if key(each.split()[0]) not in taken and _is_whole(each, wide)
            }
            self.add("weekday", number, wide | others)
            self.add("lone_weekday", number, sure)

    def _add_links(self) -> None:
        """Add the words that stand between the parts of a written date, and those that part two dates."""
        for pattern in (self.locale.date_formats["long"], self.locale.datetime_skeletons["yMMMM"]):
            field = ""
            for kind, value in tokenize_pattern(pattern.pattern):
                if kind == "field":
                    field = value[0]
                else:
                    self.add("day_mark" if field == "d" and "," not in value else "link", "", [value])
        pertain = self.dateparser.get("pertain", ())
        self.add("day_mark", "", pertain)
        endings = (each for each in self.dateparser["skip"] if re.fullmatch("[a-z]{2}", each))
        self.add("day_mark", "", set(endings) - self.stop_words)  # As in "8th" and "1er".
        self.add("link", "", pertain)
        self.add("of", "", () if self.code in _UNSPACED else pertain)
        lists = (format_list(["", ""], style, self.locale) for style in ("standard", "or"))
        self.add("conjunction", "", lists)
        if self.code == "en" or self.locale.date_formats["long"].pattern.startswith("y"):
            self.written["month_first"] = self.written["month"]
        if self.code == "en":
            self.written["short_month_first"] = self.written["short_month"]

    def _add_counting(self) -> None:
        """Add the units, and the words around a count of them, from phrases such as "3 days ago"."""
        self._plurals: set[str] = set()
        for unit, days in _DAYS_IN.items():
            forms = {n: _around(format_unit(n, f"duration-{unit}", locale=self.locale), n) for n in (1, 3, 5)}
            self.add("unit", unit, (after for _, after in forms.values()))
            self.add("unit", unit, (x for x in self.dateparser[unit] if len(x) > 2 or self.code in _UNSPACED))
            for sign in (-1, 1):
                counted = {n: self._counted(sign * n * days, unit) for n in (1, 2, 3, 5, 11, 21)}
                for count, phrase in counted.items():
                    self._add_count(phrase, count, unit, sign)
                # In "week ago" the singular stands for the number.
                singular = counted[1].replace("1", "")
                if sign < 0 and key(singular) not in (key(counted[n].replace(str(n), "")) for n in (3, 5)):
                    self.add("named", f"{unit} -1", [singular])
            if forms[5][1] != forms[1][1]:
                self._plurals |= {key(forms[5][1]), key(self._unit_in(self._counted(-5 * days, unit), unit))}
        placed = set(map(key, self.all_of("sign", "sign_after")))
        # English has "before" here, as in "3 days before the wedding".
        others = [each for each in self.dateparser.get("ago", ()) if key(each) not in placed]
        for kind in ("sign", "sign_after") if self.code != "en" else ():
            self.add(kind, -1, others)

    def _counted(self, days: int, unit: str) -> str:
        options = {"granularity": unit, "threshold": 10**6, "add_direction": True}
        return str(format_timedelta(timedelta(days), locale=self.locale, **options)).lower()

    def _add_count(self, phrase: str, count: int, unit: str, sign: int) -> None:
        if str(count) not in phrase:
            self.add("named", f"{unit} {sign * count}", [phrase])
            return
        before, after = _around(phrase, count)
        word = self._unit_in(phrase, unit)
        self.add("unit", unit, [word])
        rest = after.removeprefix(word)
        self.add("sign" if before else "sign_after", sign, [before or rest])

    def _unit_in(self, phrase: str, unit: str) -> str:
        """Return the word for the unit in a phrase such as "3 days ago"."""
        after = re.split(r"\d+", phrase)[-1].strip()
        if self.code not in _UNSPACED:
            return after.split()[0]
        return max((each for each in self.written["unit"][unit] if after.startswith(each)), key=len)

    def _add_named(self) -> None:
        for unit, shift in product(_DAYS_IN, range(-2, 3)):
            names = (get_relative_name(unit, shift, locale=each) for each in self.locales)
            self.add("named", f"{unit} {shift}", filter(None, names))
        units = [each for each in self.all_of("unit") if len(each) > 2]
        for meaning, phrases in self.dateparser["relative-type"].items():
            if found := _SHIFT.fullmatch(meaning):
                # It also lists durations that are written as one word, such as "setahun", a year.
                dated = (x for x in phrases if " " in x or not any(unit[:3] in x for unit in units))
                self.add("named", f"{found[3]} {int(found[2]) * (1 if found[1] else -1)}", dated)

    def _add_which(self) -> None:
        """Add the words for "last", "this" and "next": what is left of "last week" without the week."""
        fields = ["week"] if self.code in _UNSPACED else ["week", "month", "year"]
        nouns = {field: self.written["unit"][field] for field in fields}
        nouns |= {day[:3]: self.written["weekday"][str(n)] for n, day in enumerate(_WEEKDAYS)}
        for locale, (field, names) in product(self.locales, nouns.items()):
            phrases = {shift: get_relative_name(field, shift, locale=locale) or "" for shift in (-1, 0, 1)}
            parts = {shift: self._without(phrase.lower(), names) for shift, phrase in phrases.items()}
            articles = set(parts[-1][0].split()) & set(parts[1][0].split())
            for shift, (before, after) in parts.items():
                words = " ".join(each for each in before.split() if each not in articles)
                if not any(key(week) in key(before + " " + after) for week in nouns["week"]):
                    self.add("which", shift, [words or (after if self.code in _EITHER_SIDE else "")])
                    self.add("which_after", shift, [] if words else [after])

    def _without(self, phrase: str, nouns: set[str]) -> tuple[str, str]:
        """Return what stands before and after the noun in a phrase, or nothing if it has none of them."""
        edge = "" if self.code in _UNSPACED else r"(?![^\s’-])"
        for noun in sorted(nouns, key=lambda each: (-len(each), each)):
            if found := re.search(re.escape(noun) + edge, phrase):
                return phrase[: found.start()].replace("’", " "), phrase[found.end() :].strip()
        return "", ""

    def _add_inflections(self) -> None:
        units = self.written["unit"]
        singular = {unit: {x for x in units[unit] if key(x) not in self._plurals} for unit in units}
        if self.code in _CASE_ENDINGS:
            tables = (singular, *(self.written[kind] for kind in ("month", "weekday")))
            for names in (names for table in tables for names in table.values()):
                stems = {re.sub("[аеиійуьюя]$", "", name) for name in names}
                names |= {stem + ending for stem in stems for ending in _CASE_ENDINGS[self.code]}
        if self.code in _STEMMERS:
            for words in self.written["which"].values():
                words |= self._other_forms(words)
        if self.code == "hi":  # Its plural is also the singular's oblique case.
            singular = {unit: words | self._other_forms(words) for unit, words in units.items()}
        if self.code == "de":
            singular = {unit: words | {f"{word}es" for word in words} for unit, words in singular.items()}
        for unit, words in singular.items():
            self.add("unit", unit, words)
            if unit != "day" and not (unit == "year" and self.code in _UNSPACED):
                self.add("one_unit", unit, words)

    def _other_forms(self, words: set[str]) -> set[str]:
        """Return the words with each ending of the language's common words that Snowball takes off again."""
        stem = Stemmer.Stemmer(_STEMMERS[self.code]).stemWord
        known = {*self.stop_words, *self.all_of("which", "unit")}
        endings = {word[len(stem(word)) :] for word in known if word.startswith(stem(word))} - {""}
        forms = set()
        for root, group in groupby(sorted(words, key=stem), key=stem):
            same = list(group)
            base = commonprefix(same) if len(same) > 1 else root  # noqa: RUF071 - these are words
            inflected = (base + ending for ending in endings if len(base) > 2 and len(ending) <= 3)
            forms |= {form for form in inflected if stem(form) == root}
        return forms

    def _add_parts_of_days(self) -> None:
        """Add "this morning" as today, in English and wherever "morning" is also "tomorrow"."""
        periods = self.locale.day_periods["stand-alone"]["abbreviated"]
        parts = {name.lower() for part, name in periods.items() if part.startswith(("morning", "evening"))}
        if self.code != "en":
            parts &= self.written["named"]["day 1"]
        for shift in (-1, 0):
            days = {get_relative_name("day", shift, locale=self.locale)}
            days |= self.written["which"]["0"] if shift == 0 else set()
            self.add("named", f"day {shift}", map(" ".join, product(days, parts)))


def _names(locales: list[Locale], table: Callable[[Locale], dict], width: str, number: int) -> set[str]:
    return {table(each)[use][width][number].lower() for each in locales for use in ("format", "stand-alone")}


def _is_whole(name: str, full_names: set[str]) -> bool:
    """Return whether a name is no abbreviation."""
    return len(key(name)) >= min(len(key(each)) for each in full_names)


def _around(phrase: str, number: int) -> tuple[str, str]:
    before, _, after = phrase.lower().partition(str(number))
    return before.strip(), after.strip()


def as_json(language: Language, languages: list[Language]) -> dict[str, dict[str, str]]:
    """Return a language's phrases as the reader looks them up, with those that tell it from the others."""
    words = {
        kind: {value: {key(each) for each in phrases} for value, phrases in values.items()}
        for kind, values in language.written.items()
    }
    dates = {key(each) for each in language.all_of("named", "month", "weekday")}
    common = {key(each) for each in language.stop_words if " " not in key(each)}
    nouns = {key(each) for each in language.all_of("unit")}
    words["common"] = {"": common | {token for each in dates | nouns for token in each.split()}}
    ordinary = {word for each in languages for word in each.ordinary_words}
    single = {each for each in dates if " " not in each}
    words["homograph"] = {"": single & ordinary | words.get("homograph", {}).get("", set())}
    words["distinctive"] = {"": {each for each in single - ordinary if len(each) >= _DISTINCTIVE_LETTERS}}
    return {
        kind: joined
        for kind, values in sorted(words.items())
        if (joined := {value: "|".join(sorted(each)) for value, each in sorted(values.items()) if each})
    }


def main() -> None:
    supplement = tomllib.loads(Path(__file__).with_name("supplement.toml").read_text())
    languages = [Language(code, supplement.get(code, {})) for code in LANGUAGES.split()]
    vocabulary = {each.code: as_json(each, languages) for each in languages}
    VOCABULARY.write_text(json.dumps(vocabulary, ensure_ascii=False, indent=1) + "\n")


if __name__ == "__main__":
    main()
