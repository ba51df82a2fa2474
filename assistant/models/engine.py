"""The mistral.rs engine behind an async face that speaks in OpenAI-style chunks."""

import asyncio
from collections.abc import AsyncGenerator, Iterator, Sequence
from concurrent.futures import Executor
from typing import Any

from mistralrs import ChatCompletionRequest, Runner

from assistant.models import faults
from memory.model import ChatMessage, Json

_USAGE = ("prompt_tokens", "completion_tokens")


class Engine:
    def __init__(self, runner: Runner, threads: Executor) -> None:
        self._runner = runner
        self._threads = threads

    async def generate(self, messages: Sequence[ChatMessage], **options: Any) -> AsyncGenerator[Json, None]:
        """Closing this stops the engine at its next token. Reading a prompt cannot be interrupted."""
        chunks = self._generate(list(messages), _StopSequences(options.pop("stop", None)), options)
        loop = asyncio.get_running_loop()
        try:
            while chunk := await loop.run_in_executor(self._threads, next, chunks, None):
                yield chunk
        finally:
            # The engine stops once its iterator is freed, and a traceback could keep this frame alive.
            del chunks

    def _generate(
        self, messages: list[ChatMessage], stops: "_StopSequences", options: Json
    ) -> Iterator[Json]:
        try:
            request = ChatCompletionRequest(messages=messages, model="default", stream=True, **options)
            responses: Any = self._runner.send_chat_completion_request(request)
            for response in responses:
                choice = response.choices[0]
                text = stops.release(choice.delta.content or "", last=bool(choice.finish_reason))
                reason = "stop" if stops.reached else choice.finish_reason
                usage = {name: getattr(response.usage, name, 0) for name in _USAGE}
                yield {"choices": [{"delta": {"content": text}, "finish_reason": reason}], "usage": usage}
                if reason:
                    return
        except (OverflowError, TypeError, ValueError) as error:
            if "sequence length" in str(error):
                raise faults.overflow() from None
            raise faults.Fault("could not run the request", "model_rejected") from None


class _StopSequences:
    """The engine's own matching misses a sequence that is part of a longer token."""

    def __init__(self, stop: str | Sequence[str] | None) -> None:
        self.reached = False
        self._sequences = list(filter(None, [stop] if isinstance(stop, str) else stop or ()))
        self._held = ""

    def release(self, piece: str, last: bool) -> str:
        """The text that is now known to come before any stop sequence."""
        text = self._held + piece
        if starts := [at for each in self._sequences if (at := text.find(each)) >= 0]:
            self.reached = True
            return text[: min(starts)]
        undecided = 0 if last else max(map(len, self._sequences), default=1) - 1
        end = max(len(text) - undecided, 0)
        self._held = text[end:]
        return text[:end]
