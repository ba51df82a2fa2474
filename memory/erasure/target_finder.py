"""Finding what a description such as "my phone number" or "my divorce" means, in order to forget it."""

import asyncio
from collections.abc import Collection, Iterator, Mapping, Sequence

from sqlmodel import Session, col, select

from memory.erasure.descriptions import describe
from memory.erasure.kinds_of_detail import JUST_SAID
from memory.erasure.retellings.scan import MessageAddress
from memory.erasure.targets import FORMER, Detail, Remark, Target, choose_target, is_quoted, whole_message
from memory.key_info.cache import KeyInfoCache
from memory.key_info.facts import USER, Fact, Statement
from memory.language.sentences import sentences
from memory.search.encoder import Encoder
from memory.search.recall import Recall
from memory.store.database import Database
from memory.store.tables import Conversation, Message, Owner
from memory.text import Span

_SEARCHED_TOKENS = 3000
_MOST_FACTS = 100
_SENTENCE_REACH = 300


class TargetFinder:
    """Matches a description against an owner's facts and the sentences of their messages."""

    def __init__(
        self, database: Database, key_info: KeyInfoCache, recall: Recall, encoder: Encoder | None
    ) -> None:
        self._database, self._key_info, self._recall = database, key_info, recall
        self._encoder = encoder

    async def find(
        self,
        owner: str,
        words: str,
        request: Message | None = None,
        before: Message | None = None,
        likely: Collection[str] = (),
    ) -> Target:
        """Return what `words` describe.

        `request` is the message that asks. If it has a speaker's name, what others said is left out.
        `before` is the message that "what I just said" means. Only so many facts are judged, and those
        whose ids are in `likely` are among them.
        """
        description = await asyncio.to_thread(describe, words, self._encoder)
        if description.kind == JUST_SAID and before:
            facts = await self._facts(owner)
            stated = [fact for fact in facts if any(each.message_pk == before.pk for each in fact.statements)]
            return await self._database.read(_read_message, owner, stated, before)
        await self._recall.index(owner)
        passages = await self._recall.search(owner, words, _SEARCHED_TOKENS)
        spans = [((each.conversation, each.message_id), (each.start, each.end)) for each in passages]
        found = {address for address, _ in spans}
        facts = sorted(
            await self._facts(owner),
            key=lambda fact: (
                not any(is_quoted(each, words) for each in fact.statements),
                fact.current.fact_id not in likely,
                (fact.current.conversation, fact.current.message_id) not in found,
            ),
        )[:_MOST_FACTS]
        details, remarks = await self._database.read(_read_sources, owner, facts, spans)
        if request:
            # A new value in the request, as in "forget my number, it is now ...", is not what it describes.
            details = [each for each in details if _precedes(each, request, words)]
            remarks = [each for each in remarks if each.message.pk < request.pk]
        if request and request.name:
            theirs = [each for each in details if each.speaker not in (request.name, USER)]
            if any(is_quoted(statement, words) for each in theirs for statement in each.statements):
                return Target()
            details = [each for each in details if each not in theirs]
            remarks = [each for each in remarks if each.message.name in (request.name, None)]
        return await asyncio.to_thread(choose_target, description, details, remarks)

    async def _facts(self, owner: str) -> list[Fact]:
        return [*await self._key_info.listed(owner), *await self._key_info.withdrawn(owner)]


def _read_message(session: Session, owner: str, facts: Sequence[Fact], message: Message) -> Target:
    address = session.get_one(Conversation, message.conversation_pk).id, message.id
    return whole_message(message, *_read_sources(session, owner, facts, [(address, (0, len(message.text)))]))


def _precedes(detail: Detail, request: Message, words: str) -> bool:
    return any((each.message_pk or 0) < request.pk or is_quoted(each, words) for each in detail.statements)


def _read_sources(
    session: Session, owner: str, facts: Sequence[Fact], spans: Sequence[tuple[MessageAddress, Span]]
) -> tuple[list[Detail], list[Remark]]:
    """Return the facts with the sentences that stated them, and the users' sentences within the spans."""
    theirs = select(Conversation.id, Message).join(Conversation).join(Owner).where(Owner.name == owner)
    stating = {each.message_pk for fact in facts for each in fact.statements}
    wanted = col(Message.pk).in_(stating) | col(Message.id).in_({id for (_, id), _ in spans})
    rows = session.exec(theirs.where(wanted, Message.role == "user")).all()
    by_pk = {message.pk: message for _, message in rows}
    # An earlier request to forget names the thing, but does not tell it.
    calls = theirs.where(Message.role == "tool", Message.name == "forget")
    requests = {(conversation, call.reply_to) for conversation, call in session.exec(calls)}
    by_address = {(id, message.id): message for id, message in rows if (id, message.id) not in requests}
    remarks = [
        Remark(address, message, sentence)
        for address, span in spans
        if (message := by_address.get(address))
        for sentence in sentences(message.remembered_text, *span)
        if not message.is_hidden
    ]
    statements = [each for fact in facts for each in fact.statements]
    said = {
        each.pk: _words_around(each, by_pk[pk], statements)
        for each in statements
        if (pk := each.message_pk or 0) in by_pk
    }
    return [detail for fact in facts for detail in _details_of(fact, by_pk, said)], remarks


def _details_of(fact: Fact, messages: Mapping[int, Message], said: Mapping[int, str]) -> Iterator[Detail]:
    """Yield a fact as a whole and, if it has had other values, those alone."""
    current = fact.last_value or fact.current
    message = messages.get(current.message_pk or 0)
    speaker = (message.name or USER) if message else current.subject
    is_anothers = current.about and current.about.casefold() not in current.key.casefold()
    name = f"{current.about}'s {current.key}" if is_anothers else current.key
    sentence = said.get(current.pk, "")
    yield Detail(fact, fact.statements, FORMER + name if fact.is_withdrawn else name, sentence, speaker)
    if earlier := tuple(
        each for each in fact.statements if each.folded != current.folded and not each.withdraws
    ):
        yield Detail(fact, earlier, FORMER + name, said.get(earlier[-1].pk, ""), speaker)


def _words_around(statement: Statement, message: Message, others: Sequence[Statement]) -> str:
    """Return the sentence that stated a value or, if it has other values too, this one's part of it."""
    text = message.remembered_text
    nearby = max(statement.start - _SENTENCE_REACH, 0), min(statement.end + _SENTENCE_REACH, len(text))
    spans = [
        span for span in sentences(text, *nearby) if span[0] < statement.end and statement.start < span[1]
    ]
    if not spans:
        return ""
    start, end = spans[0][0], spans[-1][1]
    beside = [each for each in others if each.message_pk == message.pk and start <= each.start < end]
    start = max((each.end for each in beside if each.end <= statement.start), default=start)
    if any(each.start >= statement.end for each in beside):
        end = statement.end
    return text[start:end].strip(" ,;")
