"""The tools `remember` and `forget`. Their docstrings are written for the model.

A model may have been misled by what it read. So its call counts only if the user's message asks for that
kind of thing, and names the very thing. An authenticated caller needs no message.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace

from sqlmodel import Session

from memory.erasure.forgetting import Forgotten, forget_target
from memory.erasure.retellings.paraphrases import Paraphrases
from memory.erasure.target_finder import TargetFinder
from memory.erasure.targets import Target
from memory.errors import Forbidden, InvalidInput, ModelError, RateLimited
from memory.intents.intent import Intent, Intents
from memory.key_info.editing import remember, remember_said
from memory.key_info.values import MAX_VALUE_CHARS, keywords, mentions_of
from memory.language.sentences import sentences
from memory.llm.model import Json
from memory.store.database import Database
from memory.store.tables import Message
from memory.text import Span, clean, ellipsise, quote
from tools.chat.wishes import WishReader, is_short, may_ask_to_forget, may_ask_to_remember, may_tell_a_fact
from tools.tool import CurrentTurn, Tool, ToolContext, ToolResult

_SHARE_OF_WORDS = 0.5
_SEARCHED_CHARS = 20_000
_CANDIDATE_CHARS = 160
_SHORTEST_ROOT = 5

_NOTHING = "Nothing was forgotten"
_UNCLEAR = f"{_NOTHING}, because it is unclear what is meant."
_ASK = "The user must say exactly what to forget."
_CHOOSE = "Then call again with the exact words of the one that they mean."


class MemoryEdits:
    def __init__(
        self,
        database: Database,
        targets: TargetFinder,
        nearest_ids: Callable[[str, str], Awaitable[set[str]]],
        paraphrases: Paraphrases,
        reader: WishReader,
        settle: Callable[[int], Awaitable[None]],
    ) -> None:
        self._database, self._targets, self._paraphrases = database, targets, paraphrases
        self._nearest_ids, self._reader, self._settle = nearest_ids, reader, settle
        # Storing a fact twice makes one, and a forgetting stores its result as it takes effect.
        self.tools = [
            Tool(self.remember, repeatable=True, changes="adds"),
            Tool(self.forget, repeatable=True, changes="erases"),
        ]

    async def remember(self, context: ToolContext, fact: str) -> ToolResult:
        """Keep a fact for all later chats when the user asks. Copy their words."""
        fact = clean(fact).strip()
        if (turn := context.turn) is None:
            if not 0 < len(fact) <= MAX_VALUE_CHARS:
                raise InvalidInput(f"fact: it must hold from 1 to {MAX_VALUE_CHARS} characters.")
            added = await remember(self._database, context.owner, fact)
            return ToolResult("Remembered.", details={"id": added.current.fact_id})
        if span := _find_words(fact, turn.question):
            message, is_plausible = turn.question, may_tell_a_fact
        elif (
            (before := _previous_question(turn))
            and is_short(before.text)
            and (span := _find_words(fact, before))
        ):
            message, is_plausible = before, may_ask_to_remember  # As in "please remember that".
        else:
            raise Forbidden("Nothing was remembered: `fact` must be copied from the user's message.")
        if not await self._is_wanted(context.owner, turn, turn.question.text, Intent.remember, is_plausible):
            raise Forbidden("Nothing was remembered: the user's message does not ask for that.")
        stored = await remember_said(self._database, context.owner, message, span)
        return ToolResult(f"Remembered for all later chats: {stored.current.value}")

    async def forget(self, context: ToolContext, what: str) -> ToolResult:
        """Erase one fact or topic for good when the user asks. Name it in their words."""
        what, turn = clean(what).strip(), context.turn
        if len(what) > MAX_VALUE_CHARS:
            raise InvalidInput(f"what: it may hold {MAX_VALUE_CHARS} characters.")
        if context.is_confined:
            raise InvalidInput("conversation: forgetting cannot be kept to one conversation.")
        if not what:
            target = Target(is_vague=True)
        elif turn:
            target = await self._requested(context.owner, turn, what)
        else:
            target = await self._find(context.owner, what)
        if await self._is_a_mere_likeness(target, what, context):
            target = replace(target, is_clear=False)
        if not target.is_clear:
            why_not = _why_not(target, is_shared=bool(turn and turn.question.name))
            if target.candidates and not turn:
                why_not += f" {_CHOOSE}"
            return ToolResult(why_not, details=_figures(candidates=target.candidates))

        def conclude(session: Session, forgotten: Forgotten) -> None:
            if turn:
                turn.conclude(session, _receipt(forgotten))

        request = turn.question if turn else None
        forgotten = await forget_target(
            self._database, context.owner, target, self._paraphrases, request, conclude
        )
        await self._settle(forgotten.owner_pk)
        return ToolResult(
            _receipt(forgotten), details=_figures(forgotten.facts, forgotten.messages), has_erased=True
        )

    async def _find(
        self, owner: str, words: str, request: Message | None = None, before: Message | None = None
    ) -> Target:
        likely = await self._nearest_ids(owner, words)
        return await self._targets.find(owner, words, request, before, likely)

    async def _requested(self, owner: str, turn: CurrentTurn, what: str) -> Target:
        """Return what a model's call would forget. Raises `Forbidden` unless the user asked for just that."""
        question, said = turn.question, turn.question.text
        if first := unclear_request(question, turn.recent):
            said = f"{first.visible_text}\n{said}"
        has_chosen = first and is_choice(what, question.text)
        if not (has_chosen or await self._is_wanted(owner, turn, said, Intent.forget, may_ask_to_forget)):
            raise Forbidden(f"{_NOTHING}: the user's message does not ask for that.")
        before = _previous_question(turn)
        target = await self._find(owner, what, question, before)
        if not target.is_clear or keywords(what) <= keywords(said[:_SEARCHED_CHARS]):
            return target
        # The model used other words, such as a translation or the value. The user's must lead there too.
        meant = await self._find(owner, said[:MAX_VALUE_CHARS], question, before)
        if target.is_part_of(meant):
            return meant if meant.is_clear else target
        # As in "please forget that".
        if not (meant.details or meant.remarks) and before and before.pk in target.message_pks:
            return target
        raise Forbidden(f"{_NOTHING}: `what` must be copied from the user's message.")

    async def _is_a_mere_likeness(self, target: Target, what: str, context: ToolContext) -> bool:
        """Return whether the cheap model rules a target out, as it does a phone for "my lucky number".

        It has no say once the user has been shown the candidates. Without a model, only the words decide.
        """
        turn = context.turn
        has_chosen = turn and unclear_request(turn.question, turn.recent)
        if not target.is_clear or target.is_beyond_doubt or has_chosen:
            return False
        if not context.has_model:
            return not _is_named_by_its_words(target, what)
        return await self._reader.rules_out(what, target.best_line)

    async def _is_wanted(
        self, owner: str, turn: CurrentTurn, said: str, wish: Intent, is_plausible: Callable[[Intents], bool]
    ) -> bool:
        """Return whether the user's words hold the wish.

        The cheap model reads the words alone, and decides. The intent head decides only if that fails, or to
        allow a note, which destroys nothing: it takes "do not delete my number" for a wish to forget.
        """
        if turn.is_routed:
            return True
        text = turn.question.text
        seems_so = is_short(text) and is_plausible(await self._reader.intents(owner, text, skips_quoted=True))
        if seems_so and wish == Intent.remember:
            return True
        try:
            return any(each.intent == wish for each in await self._reader.wishes(said))
        except (ModelError, RateLimited):
            return seems_so


def is_choice(what: str, answer: str) -> bool:
    """Return whether a user's answer to "which one?" picks `what`."""
    return is_short(answer) and not keywords(what).isdisjoint(keywords(answer))


def unclear_request(question: Message, recent: Sequence[Message]) -> Message | None:
    """Return the speaker's request in the turn before, if they were then asked what they meant to forget."""
    last_turn = [message for message in recent if message.turn == recent[-1].turn]
    was_unclear = any(
        each.role == "tool" and each.name == "forget" and each.text.startswith(_UNCLEAR) for each in last_turn
    )
    return last_turn[0] if was_unclear and last_turn[0].name == question.name else None


def _is_named_by_its_words(target: Target, what: str) -> bool:
    """Return whether a fact has just these words, or else a topic's sentence has all of them.

    One more word can make it another fact, as "son" does in "My son is allergic to peanuts".
    """
    if not target.details:
        return any(_holds_every_word(line, what) for line in target.candidates)
    return any(
        _holds_every_word(name, what) and _holds_every_word(what, name)
        for each in target.details
        for name in (each.name, each.latest.value, f"{each.name} {each.latest.value}", each.line)
    )


def _holds_every_word(text: str, words: str) -> bool:
    """Return whether a text has each of the words, or one of the same root: "allergic" for "allergy"."""

    def is_same(one: str, other: str) -> bool:
        shorter, longer = sorted((one, other), key=len)
        return one == other or (len(shorter) >= _SHORTEST_ROOT and longer.startswith(shorter))

    held = keywords(text)
    return all(any(is_same(word, each) for each in held) for word in keywords(words))


def _previous_question(turn: CurrentTurn) -> Message | None:
    """Return the last message from a user before this one, if the same person wrote it."""
    before = next((message for message in reversed(turn.recent) if message.role == "user"), None)
    return before if before and before.name == turn.question.name else None


def _find_words(words: str, message: Message) -> Span | None:
    """Return where a message has the words or, if they were reworded, the sentences that say most of them."""
    text, wanted = message.visible_text[:_SEARCHED_CHARS], keywords(words[:_SEARCHED_CHARS])
    if not wanted:
        return None
    if len(words) <= MAX_VALUE_CHARS and (copied := mentions_of(words).search(text)):
        return copied.span()
    shared = {span: found for span in sentences(text) if (found := wanted & keywords(text[slice(*span)]))}
    if len(set().union(*shared.values())) < _SHARE_OF_WORDS * len(wanted):
        return None
    return min(shared)[0], max(shared)[1]


def _figures(facts: int = 0, messages: int = 0, candidates: Sequence[str] = ()) -> Json:
    return {"facts": facts, "messages": messages, "candidates": candidates}


def _receipt(forgotten: Forgotten) -> str:
    facts = ", ".join(forgotten.keys) or forgotten.facts
    counts = f"facts: {facts}; messages: {forgotten.messages}"
    receipt = f"Done. It has been erased from memory for good ({counts})."
    if forgotten.similar:
        receipt += f" Tell the user that similar facts that seem to differ were kept: {forgotten.similar}."
    return receipt


def _why_not(target: Target, *, is_shared: bool) -> str:
    """Return the result of a call that forgot nothing, with what it might have meant."""
    limit = " Here people can only have their own words forgotten." if is_shared else ""
    if target.is_vague:
        return f"{_UNCLEAR} {_ASK}"
    if not target.candidates:
        return f"{_NOTHING}, because nothing like that is in memory.{limit}"
    lines = "\n".join(ellipsise(line, _CANDIDATE_CHARS) for line in target.candidates)
    return f"{_UNCLEAR}{limit} It may be one of these:\n{quote('candidates', lines)}\n{_ASK}"
