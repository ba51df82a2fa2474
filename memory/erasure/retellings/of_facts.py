"""Finding the turns that retell a forgotten fact."""

import re
from collections.abc import Collection, Sequence

from sqlmodel import Session

from memory.erasure.retellings.fact_matcher import FactMatcher
from memory.erasure.retellings.other_facts import is_another_fact
from memory.erasure.retellings.scan import (
    LONG_MESSAGE_CHARS,
    MessageAddress,
    Scan,
    question_before,
    recalled_by,
    turn_answered_by,
)
from memory.erasure.retellings.words import readable_text
from memory.key_info.facts import Statement
from memory.key_info.labels import ADDRESS, NAME, kind_of
from memory.key_info.values import MAX_VALUE_CHARS, is_distinctive, mentions_of
from memory.language.scripts import FIRST_UNSPACED
from memory.language.sentences import sentences
from memory.language.terms import fold
from memory.store.tables import WHOLE, Message
from memory.text import Span

_RUN = re.compile(r"\S+")


class ForgottenFact:
    """Recognises every value that a forgotten fact has had."""

    def __init__(self, statements: Sequence[Statement]) -> None:
        self.statements = statements
        self.values = [statement for statement in statements if not statement.withdraws]
        values = {statement.value: statement.key for statement in self.values}
        names = [value for value, key in values.items() if kind_of(key) == NAME]
        # Replies greet people by name, and are not about the name for that.
        self.matchers = [FactMatcher(key, value) for value, key in values.items() if value not in names]
        parts = [part for name in names for part in (name, *name.split()) if is_distinctive(part)]
        self._names = list(map(mentions_of, parts))

    @staticmethod
    def can_be_reworded(statement: Statement) -> bool:
        """Return whether to look for paraphrases of a statement.

        To an encoder, all names, addresses or numbers are much alike.
        """
        return kind_of(statement.key) not in (NAME, ADDRESS) and not re.search(r"@|\d\d", statement.value)

    def discount(self, other_facts: str, sample: Sequence[str]) -> None:
        """Trust less the words that other facts hold too, or that are common in a sample of messages."""
        for matcher in self.matchers:
            matcher.discount(other_facts, sample)

    def mentions_in(self, text: str) -> list[list[int]]:
        """Return the spans where a value stands word for word."""
        patterns = [*self._names, *(pattern for matcher in self.matchers for pattern in matcher.patterns())]
        return [list(match.span()) for pattern in patterns for match in pattern.finditer(text)]

    def is_told_in(self, text: str) -> bool:
        """Return whether a short text gives the fact away, word for word or by enough of its words."""
        is_retold = any(matcher.is_retold_in(text) for matcher in self.matchers)
        return is_retold or bool(self.mentions_in(text)) or self.is_restated_by("", text)

    def words_in(self, text: str) -> set[str]:
        """Return the words of the values that a text holds."""
        folded = fold(text)
        return {word for matcher in self.matchers for word in matcher.words_in(folded)}

    def spans_in_request(self, text: str) -> list[list[int]]:
        """Return the words by which a request to forget gives the fact away. The rest can be answered."""
        spans = self.mentions_in(text)
        for run in _RUN.finditer(text):
            for word in self._revealing_words_in(run[0]):
                # Where no spaces mark off words, a run is a whole clause.
                found = re.finditer(re.escape(word), run[0]) if word[0] >= FIRST_UNSPACED else ()
                parts = [[run.start() + each.start(), run.start() + each.end()] for each in found]
                spans += parts or [list(run.span())]
        return spans

    def _revealing_words_in(self, request: str) -> set[str]:
        return self.words_in(request)

    def spares(self, speaker: str | None) -> bool:
        """Return whether what a speaker said stays as it is, whatever it tells."""
        return False

    def only_resembles(self, statement: Statement, people: Collection[str]) -> bool:
        """Return whether a statement shares words with the fact, but says something else."""
        pairs = [
            (each, matcher)
            for matcher in self.matchers
            if matcher.words_in(fold(statement.value)) or matcher.has_identifier_in(statement.value)
            for each in self.values
            if each.value == matcher.value
        ]
        is_plain = not (statement.withdraws or any(name.search(statement.value) for name in self._names))
        return is_plain and bool(pairs) and all(is_another_fact(statement, *pair, people) for pair in pairs)

    def is_retold_in(self, sentence: str) -> bool:
        return any(matcher.is_retold_in(sentence) for matcher in self.matchers)

    def is_restated_by(self, key: str, value: str) -> bool:
        return any(matcher.is_restated_by(key, value) for matcher in self.matchers)


class FactScan(Scan):
    """A scan that hides what retells a fact.

    `paraphrases` are the sentences that say it in other words, by message. `request` is the message that
    asked to forget it, which has still to be answered.
    """

    def __init__(
        self,
        owner_pk: int,
        fact: ForgottenFact,
        paraphrases: dict[MessageAddress, list[Span]],
        request: Message | None = None,
    ) -> None:
        super().__init__(owner_pk)
        self.fact = fact
        self._request = request
        self._paraphrases = paraphrases
        self._telling: set[MessageAddress] = set()
        """The messages that state or retell the fact."""
        self._stating: set[MessageAddress] = set()
        """Those of them that are a user's, and about nothing else."""
        self._turns: set[tuple[int, int]] = set()
        """By conversation, the turns whose question or tool call is among them."""

    def spans_to_hide(self, session: Session, conversation: str, message: Message) -> list[list[int]]:
        if message.is_hidden or (message.role == "user" and self.fact.spares(message.name)):
            return []
        if self._request and message.pk == self._request.pk:
            return self.fact.spans_in_request(message.visible_text)
        address, text = (conversation, message.id), readable_text(message)
        stated = [
            (statement.start, statement.end)
            for statement in self.fact.statements
            if statement.message_pk == message.pk and not statement.merged_into
        ]
        mentions, known = self.fact.mentions_in(text), [*stated, *self._paraphrases.get(address, ())]
        is_suspect = known or mentions or self.fact.words_in(text)
        if telling := self._telling_sentences(text, known) if is_suspect else []:
            self._telling.add(address)
            if message.role in ("user", "tool") and not self._serves_request(message):
                self._turns.add((message.conversation_pk, message.turn))
        if message.role == "user":
            in_part = stated or len(text) > LONG_MESSAGE_CHARS
            if telling and not (in_part and _leaves_words(text, telling)):
                self._stating.add(address)
                return [WHOLE]
            return telling + mentions
        answers_it = (message.conversation_pk, turn_answered_by(message)) in self._turns
        if telling or answers_it or self._draws_on_fact(session, message):
            return [WHOLE]
        # A tool call's arguments cannot be masked.
        return [WHOLE] if any(end > len(message.text) for _, end in mentions) else mentions

    def _serves_request(self, call: Message) -> bool:
        request = self._request
        return bool(request and (call.conversation_pk, call.turn) == (request.conversation_pk, request.turn))

    def _telling_sentences(self, text: str, known: Collection[Span]) -> list[list[int]]:
        """Return the sentences that retell the fact, or overlap a span that is known to."""
        return [
            [start, end]
            for start, end in sentences(text)
            if any(start < last and first < end for first, last in known)
            or self.fact.is_retold_in(text[start:end])
        ]

    def _draws_on_fact(self, session: Session, reply: Message) -> bool:
        """Return whether a reply recalled the fact, and either used a word of it or was about it."""
        recalled = list(recalled_by(reply))
        if self._telling.isdisjoint(recalled):
            return False
        asked = self.fact.words_in(question_before(session, reply))
        # A question about an oak table recalls Oak Road too, by chance.
        is_about_it = recalled[0] in self._stating and not asked
        return is_about_it or not self.fact.words_in(reply.visible_text) <= asked


def hidden_in_edit(old: Message, text: str) -> list[list[int]]:
    """Return the spans to hide in a message's new text, so that mending a typo does not bring a fact back."""
    if old.is_hidden:
        return [WHOLE]
    forgotten = [FactMatcher("", old.text[start:end][:MAX_VALUE_CHARS]) for start, end in old.hidden or ()]
    return [
        [start, end]
        for start, end in (sentences(text) if forgotten else ())
        if any(each.value in text[start:end] or each.is_retold_in(text[start:end]) for each in forgotten)
    ]


def _leaves_words(text: str, hidden: Sequence[Sequence[int]]) -> bool:
    """Return whether any word of the text lies outside the hidden spans."""
    edges = [0, *(edge for span in hidden for edge in span), len(text)]
    return any(re.search(r"\w", text[start:end]) for start, end in zip(edges[::2], edges[1::2], strict=True))
