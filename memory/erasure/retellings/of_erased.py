"""Finding the replies that retell a deleted message or document.

The words of users stay. So does a reply that could have its words from something that still exists.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import groupby

from sqlmodel import Session, col, select

from memory.erasure.retellings.fact_matcher import FactMatcher
from memory.erasure.retellings.quotes import QuoteHashes
from memory.erasure.retellings.scan import LONG_MESSAGE_CHARS, MessageAddress, Scan, recalled_by
from memory.erasure.retellings.tables import ErasedText
from memory.erasure.retellings.words import WeightedWord, has_digit, readable_text, weighted_words
from memory.language.sentences import sentences
from memory.language.terms import fold
from memory.store.tables import WHOLE, Message

_PROMPT_TURNS = 40
"""For how many turns of its conversation a text is taken to have stayed in the prompt."""
_LONGEST_NEIGHBOUR_TOKENS = 5000
_MOST_FACTS = 200
_STEM_CHARS = 6
_SHORT_REPLY_CHARS = 200
_RARE = 0.8
_LEAST_WEIGHT, _LEAST_SHARE = 0.25, 0.5


class ErasureScan(Scan):
    """Hides a reply that quotes a deleted document, or repeats a fact from a deleted message.

    If a deleted message was in the reply's prompt, a few distinctive words from it are enough.
    `kept_values` are the values that key info still holds.
    """

    def __init__(self, erased: Sequence[ErasedText], kept_values: Sequence[str]) -> None:
        super().__init__(erased[0].owner_pk, after=min(each.message_pk for each in erased))
        self._key_info = "\n".join(kept_values)
        self._quotable = QuoteHashes(each.text for each in erased if each.kind == "document")
        self._facts = list(_lost_facts([each.text for each in erased if each.kind == "fact"], kept_values))
        self._texts: dict[MessageAddress, str] = {}
        """Deleted messages and, of the replies that retold them, the words that they took."""
        self._by_turn: defaultdict[tuple[str, int], list[MessageAddress]] = defaultdict(list)
        self._stems = lru_cache(4 * _PROMPT_TURNS)(_stems)
        for each in erased:
            if each.conversation and each.message_id and each.turn:
                self._remember((each.conversation, each.message_id), each.turn, each.text)

    def spans_to_hide(self, session: Session, conversation: str, message: Message) -> list[list[int]]:
        if message.role in ("user", "system") or message.is_hidden:
            return []
        text, seen = readable_text(message), self._erased_in_prompt(conversation, message)

        @cache
        def others() -> list[str]:
            return self._other_sources(session, conversation, message)

        taken, spans = self._words_taken(text, seen, [self._key_info, *others()]) if seen else ("", [])
        is_quoting = self._quotable.is_quoted_in(text, lambda: [self._key_info, *others()])
        is_certain = is_quoting or self._retells_lost_fact(text, others)
        if not (spans or is_certain):
            return []
        self._remember((conversation, message.id), message.turn, taken or text)
        # A long reply that only shares a few words is mostly about other things.
        hides_sentences = not is_certain and message.role != "tool" and len(text) > LONG_MESSAGE_CHARS
        return spans if hides_sentences else [WHOLE]

    def _remember(self, address: MessageAddress, turn: int, text: str) -> None:
        """Add a text to those that later replies are compared with."""
        self._texts[address] = text
        self._by_turn[address[0], turn].append(address)

    def _erased_in_prompt(self, conversation: str, reply: Message) -> list[MessageAddress]:
        """Return the erased and hidden messages that were in a reply's prompt."""
        ends = [(conversation, reply.turn), *(reply.details or {}).get("glimpsed", ())]
        turns = ((id, turn) for id, end in ends for turn in range(end - _PROMPT_TURNS, end + 1))
        recent = (address for turn in turns for address in self._by_turn.get(turn, ()))
        return [*recent, *(address for address in recalled_by(reply) if address in self._texts)]

    def _other_sources(self, session: Session, conversation: str, reply: Message) -> list[str]:
        """Return what else a reply could have its words from: earlier turns, and quotes of documents."""
        before = select(Message).where(
            Message.conversation_pk == reply.conversation_pk,
            col(Message.turn).between(reply.turn - _PROMPT_TURNS, reply.turn),
            Message.pk < reply.pk,
            Message.tokens < _LONGEST_NEIGHBOUR_TOKENS,
        )
        turns = (each for each in session.exec(before) if (conversation, each.id) not in self._texts)
        quotes = (str(source.get("quote", "")) for source in reply.sources)
        return [*(each.visible_text for each in turns), *quotes]

    def _words_taken(
        self, text: str, seen: Sequence[MessageAddress], others: Sequence[str]
    ) -> tuple[str, list[list[int]]]:
        """Return the words that a reply took from the `seen` messages, and the sentences that hold them."""
        erased = set[str]().union(*(self._stems(self._texts[address]) for address in seen))
        explained = set[str]().union(*map(self._stems, others))
        taken, spans = [], []
        for start, end in sentences(text):
            new = [word for word in weighted_words(text[start:end]) if _stem(word) not in explained]
            runs = [list(run) for is_taken, run in groupby(new, lambda w: _stem(w) in erased) if is_taken]
            if _shares_enough(runs, new, is_whole_reply=len(text) <= _SHORT_REPLY_CHARS):
                spans.append([start, end])
                taken += [word.text for run in runs for word in run]
        return " ".join(taken), spans

    def _retells_lost_fact(self, text: str, others: Callable[[], Sequence[str]]) -> bool:
        """Return whether `text` repeats a deleted fact that none of its other sources has."""
        folded = fold(text) if self._facts else ""
        return any(
            any(fact.is_retold_in(text[start:end]) for start, end in sentences(text))
            and not any(map(fact.is_retold_in, others()))
            for fact in self._facts
            if fact.words_in(folded) or fold(fact.value) in folded
        )


def _lost_facts(values: Sequence[str], kept_values: Sequence[str]) -> Iterator[FactMatcher]:
    """Yield matchers for the last values from deleted messages, except those that key info still has."""
    kept = fold("\n".join(kept_values))
    for value in list(dict.fromkeys(values))[-_MOST_FACTS:]:
        fact = FactMatcher("", value)
        is_kept = fact.words_in(kept) and any(fact.is_restated_by("", other) for other in kept_values)
        if not is_kept and fold(value) not in kept:
            fact.discount(kept, ())
            yield fact


def _shares_enough(
    runs: Sequence[Sequence[WeightedWord]], sentence: Sequence[WeightedWord], *, is_whole_reply: bool
) -> bool:
    """Return whether a sentence's shared runs of words hold a rare word or phrase, or are most of it.

    Common words count only where the sentence is about all that its reply says, as in "It is Tom."
    """
    weights = [sum(word.weight for word in run) for run in runs]
    least = _LEAST_WEIGHT if is_whole_reply else _RARE
    most = max(least, _LEAST_SHARE * sum(word.weight for word in sentence))
    return max(weights, default=0) >= _RARE or sum(weights) >= most


def _stems(text: str) -> set[str]:
    return set(map(_stem, weighted_words(text)))


def _stem(word: WeightedWord) -> str:
    return word.text if has_digit(word.text) else word.text[:_STEM_CHARS].removesuffix("s")
