"""Streaming a reply to a client that has no way to discard text."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from assistant.server.completions.reply_stream import ReplyEnd, ReplyStream
from memory.errors import ModelError
from memory.llm.model import Restart


async def without_retractions(answer: ReplyStream) -> AsyncGenerator[str | ReplyEnd, None]:
    """Yield a reply's text without restarts, skipping what a restarted model says again.

    Sent text cannot be taken back, so the stream fails if the new reply does not begin with it.
    """
    sent: list[str] = []
    to_repeat = ""
    async with aclosing(answer):
        async for piece in answer:
            if isinstance(piece, Restart | ReplyEnd):
                to_repeat = "".join(sent)
            text = piece if isinstance(piece, str) else piece.text if isinstance(piece, ReplyEnd) else ""
            is_short = isinstance(piece, ReplyEnd) and len(text) < len(to_repeat)
            if is_short or text[: len(to_repeat)] != to_repeat[: len(text)]:
                raise ModelError(
                    "The model had to start its reply again, so the text sent so far is void. Ask again.",
                    code="reply_restarted",
                )
            new, to_repeat = text[len(to_repeat) :], to_repeat[len(text) :]
            if new:
                sent.append(new)
                yield new
            if isinstance(piece, ReplyEnd):
                yield piece
