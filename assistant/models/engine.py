"""The mistral.rs engine behind an async face that speaks in OpenAI-style chunks."""

import asyncio
from collections.abc import AsyncGenerator, Iterator, Sequence
from concurrent.futures import Executor
from typing import Any

from mistralrs import ChatCompletionRequest, Runner

from assistant.models import faults
from memory.model import ChatMessage, Json


class Engine:
    def __init__(self, runner: Runner, threads: Executor) -> None:
        self._runner = runner
        self._threads = threads

    async def generate(self, messages: Sequence[ChatMessage], **options: Any) -> AsyncGenerator[Json, None]:
        """Closing this stops the engine at its next token. Reading a prompt cannot be interrupted."""
        chunks = self._generate(list(messages), options)
        loop = asyncio.get_running_loop()
        try:
            while chunk := await loop.run_in_executor(self._threads, next, chunks, None):
                yield chunk
        finally:
            # The engine stops once its iterator is freed, and a traceback could keep this frame alive.
            del chunks

    def _generate(self, messages: list[ChatMessage], options: Json) -> Iterator[Json]:
        try:
            request = ChatCompletionRequest(messages=messages, model="default", stream=True, **options)
            responses: Any = self._runner.send_chat_completion_request(request)
            for response in responses:
                choice, usage = response.choices[0], response.usage
                yield {
                    "choices": [
                        {"delta": {"content": choice.delta.content}, "finish_reason": choice.finish_reason}
                    ],
                    "usage": usage
                    and {"prompt_tokens": usage.prompt_tokens, "completion_tokens": usage.completion_tokens},
                }
        except (OverflowError, TypeError, ValueError) as error:
            if "sequence length" in str(error):
                raise faults.overflow() from None
            raise faults.Fault("could not run the request", "model_rejected") from None
