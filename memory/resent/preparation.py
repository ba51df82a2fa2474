"""Giving a resent request's texts the form in which they would be stored, so that they can be compared."""

from collections.abc import Iterator
from dataclasses import replace

from memory.messages.log import MessageLog, NewMessage
from memory.resent.request import Resent, SentRound

HISTORY_WINDOW = 40
"""How many of a history's last messages are compared with the log."""


def end_of(request: Resent) -> Resent:
    """Return the request with only as much of its history and its rounds as most requests need."""
    return replace(
        request,
        history=request.history[-HISTORY_WINDOW:],
        earlier_rounds=dict.fromkeys(request.earlier_rounds, ()),
        rounds=request.rounds[-1:],
    )


async def prepared(log: MessageLog, request: Resent) -> Resent:
    """Return the request with all of its texts cleaned, masked and counted."""
    earlier, last = request.earlier_rounds, request.last_round
    rounds = [*(each for some in earlier.values() for each in some), *filter(None, [last]), *request.rounds]
    # All at once, so that many short texts leave the event loop as one long one does.
    messages = [*request.history, request.question, *(text for each in rounds for text in _texts_of(each))]
    ready = iter(await log.prepare(messages))
    return replace(
        request,
        history=[next(ready) for _ in request.history],
        question=next(ready),
        earlier_rounds={at: [_with_texts(each, ready) for each in some] for at, some in earlier.items()},
        last_round=last and _with_texts(last, ready),
        rounds=[_with_texts(each, ready) for each in request.rounds],
    )


def _texts_of(sent: SentRound) -> list[NewMessage]:
    written = (sent.said, *(call.arguments for call in sent.calls))
    return [*(NewMessage("", "assistant", text) for text in written), *sent.results.values()]


def _with_texts(sent: SentRound, texts: Iterator[NewMessage]) -> SentRound:
    """Return the round with the next of `texts`, which are in the order of `_texts_of`."""
    said = next(texts).text
    calls = [replace(call, arguments=next(texts).text) for call in sent.calls]
    return SentRound(said, calls, {id: next(texts) for id in sent.results})
