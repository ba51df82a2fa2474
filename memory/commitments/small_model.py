"""Getting commitments out of a small model.

Asked to copy the promises, it copies or translates everything. It does answer closed questions well, so it
labels sentences, and then says of one promise at a time whether it has been kept.
"""

from collections.abc import Sequence
from itertools import islice

from memory.commitments.reports import CommitmentReport, Done
from memory.commitments.store import Commitment
from memory.key_info.extraction.transcript import TranscriptLine
from memory.key_info.values import keywords
from memory.language.sentences import sentences
from memory.llm.examples import TaskByExample
from memory.llm.model import Model
from memory.llm.tokens import clip, clip_middle
from memory.packing import batches
from memory.text import quote


def _check_question(promise: str, chat: str) -> str:
    return f"{quote('promise', promise)}\n{quote('chat', chat)}"


_LABELLING = TaskByExample(
    "Label each numbered sentence. promise: the writer will do something for the reader later. "
    "Otherwise: done, advice, fact or politeness.",
    (
        "1 Sorry about that.\n2 I will send a technician on Monday.\n3 Try restarting it.\n"
        "4 Ich habe die Adresse geändert.\n5 Lo consulto y te aviso.\n6 It will take a minute.\n"
        "7 I'll keep that in mind.",
        "1 politeness\n2 promise\n3 advice\n4 done\n5 promise\n6 fact\n7 politeness",
    ),
)
_CHECKING = TaskByExample(
    "Say whether the chat shows that the promise has been carried out. Answer yes or no.",
    (
        _check_question("I will send a technician.", "User: when is the technician coming?\nAI: On Monday."),
        "no",
    ),
    (_check_question("Te envío la factura.", "User: ya me llegó la factura, gracias"), "yes"),
)
_SENTENCES_AT_EACH_END = 2
"""A long reply is mostly explanation, with any promise at its start or end. Reading all would cost double."""
_SENTENCE_TOKENS = 50
_SENTENCES_A_CALL = 12
_LABEL_TOKENS = 5
_MOST_CHECKS = 3
_CHAT_LINE_TOKENS = 60


async def report_commitments(
    model: Model, lines: Sequence[TranscriptLine], known: Sequence[Commitment]
) -> CommitmentReport:
    """Return the promises in the lines that they do not also fulfil, and the known ones that they do."""
    owed = [
        words
        for at, words in await _promises(model, lines)
        if not await _proof(model, words, lines[at + 1 :])
    ]
    done = []
    mentioned = (each for each in known if each.is_promise and _closest(each.words, _after(each, lines)))
    for commitment in islice(mentioned, _MOST_CHECKS):
        if proof := await _proof(model, commitment.words, _after(commitment, lines)):
            done.append(Done(number=commitment.pk, quote=clip(proof.words, _CHAT_LINE_TOKENS)))
    return CommitmentReport(owed=owed, done=done)


async def _promises(model: Model, lines: Sequence[TranscriptLine]) -> list[tuple[int, str]]:
    """Return the sentences of the replies that the model labels as promises, each with its line's place."""
    candidates = [
        (at, sentence)
        for at, line in enumerate(lines)
        if line.message.role in ("assistant", "agent")
        for sentence in _outer_sentences(line.words)
    ]
    promises = []
    for batch in batches(candidates, lambda _: 1, _SENTENCES_A_CALL):
        numbered = (f"{number} {clip(words, _SENTENCE_TOKENS)}" for number, (_, words) in enumerate(batch, 1))
        reply = await _LABELLING.ask(model, "\n".join(numbered), _LABEL_TOKENS * len(batch))
        labels = [line.strip() for line in reply.text.lower().splitlines()]
        promises += [each for number, each in enumerate(batch, 1) if f"{number} promise" in labels]
    return promises


async def _proof(model: Model, promise: str, later: Sequence[TranscriptLine]) -> TranscriptLine | None:
    """Return the later line that shows a promise to have been kept, or None."""
    if not (closest := _closest(promise, later)):
        return None
    chat = "\n".join(clip_middle(line.text, _CHAT_LINE_TOKENS) for line in closest)
    answer = await _CHECKING.ask(model, _check_question(promise, chat), 2)
    return closest[0] if answer.text.strip().lower().startswith("yes") else None


def _closest(promise: str, lines: Sequence[TranscriptLine]) -> Sequence[TranscriptLine]:
    """Return the last line that shares most words with a promise, and the line after it. None may."""
    wanted = keywords(promise)
    shared, at = max(
        ((len(wanted & keywords(line.words)), at) for at, line in enumerate(lines)), default=(0, 0)
    )
    return lines[at : at + 2] if shared else ()


def _after(commitment: Commitment, lines: Sequence[TranscriptLine]) -> list[TranscriptLine]:
    return [line for line in lines if commitment.precedes(line.message)]


def _outer_sentences(text: str) -> list[str]:
    found = [" ".join(text[start:end].split()) for start, end in sentences(text)]
    return found[:_SENTENCES_AT_EACH_END] + found[_SENTENCES_AT_EACH_END:][-_SENTENCES_AT_EACH_END:]
