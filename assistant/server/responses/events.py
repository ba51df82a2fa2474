"""A response as the numbered events of a stream."""

from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from itertools import count

import orjson

from assistant.server.completions.event_stream import server_sent
from assistant.server.completions.retractions import without_retractions
from assistant.server.errors import record_error
from assistant.server.responses.exchange import Exchange
from assistant.server.responses.output import message_item, text_part
from assistant.server.responses.request import in_responses_terms
from memory.errors import InvalidInput, RateLimited, ThreadkeepError
from memory.llm.model import Json
from memory.text import clean


class ResponseEvents:
    """The events of one response. Those that are ready together are sent together."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._numbers = count()
        self._has_begun = False
        self._message: Json | None = None

    async def stream(self) -> AsyncGenerator[bytes, None]:
        """Yield the events. None precedes the reply's first piece, so an early failure has a status."""
        async with aclosing(without_retractions(self._exchange.reply())) as pieces:
            async for piece in pieces:
                if isinstance(piece, str):
                    yield b"".join((*self._begin(), *self._open_message(), self._text_delta(piece)))
                else:
                    beginning = b"".join(self._begin())
                    yield beginning + b"".join(self._end(await self._exchange.finish(piece)))

    def failure(self, error: ThreadkeepError) -> bytes:
        """Return the events that end a stream which has failed."""
        error = in_responses_terms(error)
        record_error("http", error.code, error.message)
        problem = {"code": error.code, "message": clean(error.message), "param": error.details.get("param")}
        # A response's own error has one of a fixed list of codes.
        code = "invalid_prompt" if isinstance(error, InvalidInput) else "server_error"
        code = "rate_limit_exceeded" if isinstance(error, RateLimited) else code
        failed = {"status": "failed", "error": {"code": code, "message": problem["message"]}}
        return b"".join(
            (
                *self._begin(),
                # The reference has these fields at the top, but OpenAI's clients raise only for `error`.
                self._event("error", **problem, error=problem | {"type": code}),
                self._event("response.failed", response=self._exchange.response | failed),
            )
        )

    def _begin(self) -> Iterator[bytes]:
        if not self._has_begun:
            self._has_begun = True
            yield self._event("response.created", response=self._exchange.response)
            yield self._event("response.in_progress", response=self._exchange.response)

    def _open_message(self) -> Iterator[bytes]:
        if not self._message:
            self._message = message_item(self._exchange.response["id"], "in_progress", [])
            yield self._event("response.output_item.added", output_index=0, item=self._message)
            yield self._text_event("content_part.added", part=text_part("", []))

    def _text_delta(self, text: str) -> bytes:
        return self._text_event("output_text.delta", delta=text, logprobs=[])

    def _end(self, response: Json) -> Iterator[bytes]:
        for index, item in enumerate(response["output"]):
            if item["type"] == "message":
                yield from self._close_text(item["content"][0])
            elif item["type"] == "function_call":
                yield from self._call(index, item)
            else:
                yield self._event("response.output_item.added", output_index=index, item=item)
            yield self._event("response.output_item.done", output_index=index, item=item)
        yield self._event(f"response.{response['status']}", response=response)

    def _close_text(self, part: Json) -> Iterator[bytes]:
        yield from self._open_message()
        for index, annotation in enumerate(part["annotations"]):
            yield self._text_event(
                "output_text.annotation.added", annotation_index=index, annotation=annotation
            )
        yield self._text_event("output_text.done", text=part["text"], logprobs=[])
        yield self._text_event("content_part.done", part=part)

    def _call(self, index: int, item: Json) -> Iterator[bytes]:
        empty = item | {"arguments": "", "status": "in_progress"}
        yield self._event("response.output_item.added", output_index=index, item=empty)
        place = {"item_id": item["id"], "output_index": index}
        yield self._event("response.function_call_arguments.delta", **place, delta=item["arguments"])
        yield self._event(
            "response.function_call_arguments.done", **place, name=item["name"], arguments=item["arguments"]
        )

    def _text_event(self, kind: str, **fields: object) -> bytes:
        assert self._message
        place = {"item_id": self._message["id"], "output_index": 0, "content_index": 0}
        return self._event(f"response.{kind}", **place, **fields)

    def _event(self, kind: str, **fields: object) -> bytes:
        return server_sent(
            orjson.dumps({"type": kind, "sequence_number": next(self._numbers), **fields}), kind
        )
