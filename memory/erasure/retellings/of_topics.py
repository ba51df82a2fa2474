"""Recognising a topic that is to be forgotten, such as a divorce, which may never have been a fact."""

from collections.abc import Collection, Sequence

from memory.erasure.retellings.inflections import MIN_WEIGHT, as_terms, found_in, phrases_of_value
from memory.erasure.retellings.of_facts import ForgottenFact
from memory.erasure.retellings.words import WeightedWord, weighted_words
from memory.key_info.facts import USER, Statement
from memory.key_info.values import comparable, mentions_of
from memory.language.scripts import FIRST_UNSPACED
from memory.language.terms import fold


class ForgottenTopic(ForgottenFact):
    """Recognises the facts of a topic, the words that name it, and the codes and addresses told with it.

    With a `speaker`, it is that person's topic alone: others keep what they have said of it.
    """

    def __init__(
        self, statements: Sequence[Statement], words: Sequence[str], said: Sequence[str], speaker: str | None
    ) -> None:
        super().__init__(statements)
        self._speaker = speaker
        self._terms = list(as_terms(WeightedWord(word, 1, word[0] >= FIRST_UNSPACED) for word in words))
        self._said = set(map(comparable, said))
        told = {word for sentence in said for word in weighted_words(sentence)}
        self._told = list(as_terms(word for word in told if word.weight >= MIN_WEIGHT))
        codes = {word.text for word in told if word.is_code}
        self._formal = [*map(mentions_of, codes), *(each for line in said for each in phrases_of_value(line))]

    def discount(self, other_facts: str, sample: Sequence[str]) -> None:
        super().discount(other_facts, sample)
        self._formal = [pattern for pattern in self._formal if not pattern.search(other_facts)]

    def mentions_in(self, text: str) -> list[list[int]]:
        formal = [list(match.span()) for pattern in self._formal for match in pattern.finditer(text)]
        return super().mentions_in(text) + formal

    def words_in(self, text: str) -> set[str]:
        return super().words_in(text) | {term.word.text for term in found_in(fold(text), self._terms)}

    def _revealing_words_in(self, request: str) -> set[str]:
        """Add the words that it shares with what was told, even those too common to mark the topic."""
        return self.words_in(request) | {term.word.text for term in found_in(fold(request), self._told)}

    def spares(self, speaker: str | None) -> bool:
        return self._speaker is not None and speaker not in (self._speaker, USER, None)

    def only_resembles(self, statement: Statement, people: Collection[str]) -> bool:
        return False  # A topic takes in every fact about it.

    def is_retold_in(self, sentence: str) -> bool:
        is_repeat = comparable(sentence) in self._said
        return is_repeat or self._is_named_in(sentence) or super().is_retold_in(sentence)

    def is_restated_by(self, key: str, value: str) -> bool:
        return self._is_named_in(f"{key}: {value}") or super().is_restated_by(key, value)

    def _is_named_in(self, text: str) -> bool:
        return bool(self._terms) and found_in(fold(text), self._terms) == self._terms
