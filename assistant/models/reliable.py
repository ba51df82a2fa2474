"""The `Model` that the service uses: bounded retries, then a fallback, then one clear error."""

import logging
import random
import time
from asyncio import sleep
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from assistant.models.backend import Backend
from assistant.models.draft import Draft
from assistant.models.faults import Fault
from assistant.models.patience import Patience
from memory.errors import ContextOverflow, ModelError
from memory.model import RESTART, Completion, ModelInfo, ModelRequest, Restart, message_tokens

logger = logging.getLogger(__name__)

ATTEMPTS = 3
FIRST_DELAY = 0.5
LONGEST_DELAY = 20.0
REST_AFTER_OUTAGE = 30.0
"""Seconds for which the fallback is asked first, so that not every turn sits through the retries."""


class ReliableModel:
    def __init__(self, backend: Backend, fallback: Backend | None = None) -> None:
        self._backend = backend
        self._fallback = fallback
        self._resting_until = 0.0

    @property
    def info(self) -> ModelInfo:
        return self._backend.info

    async def stream(self, request: ModelRequest) -> AsyncGenerator[str | Restart | Completion, None]:
        errors: list[ModelError] = []
        for backend in self._in_order():
            fitted = request if backend is self._backend else _fit(request, backend.info)
            if fitted is None:
                continue
            for attempt in range(1, ATTEMPTS + 1):
                draft = Draft()
                try:
                    async with aclosing(backend.attempt(fitted)) as arrivals:
                        with Patience(backend.patience(fitted)) as patience:
                            while chunks := await patience.wait_for(anext(arrivals, None)):
                                if text := draft.add(chunks):
                                    yield text
                    completion = draft.finish(fitted, backend.prices)
                except Fault as caught:
                    fault = caught
                else:
                    yield completion
                    return
                logger.warning("%s %s (attempt %d)", backend.info.name, fault.cause, attempt)
                if draft.has_text:
                    yield RESTART
                if not await _back_off(fault, attempt):
                    break
            errors.append(self._give_up(backend, fault))
        raise type(errors[0])(" ".join(error.message for error in errors), code=errors[0].code)

    def _in_order(self) -> list[Backend]:
        if self._fallback is None:
            return [self._backend]
        resting = time.monotonic() < self._resting_until
        return [self._fallback, self._backend] if resting else [self._backend, self._fallback]

    def _give_up(self, backend: Backend, fault: Fault) -> ModelError:
        error = fault.as_error(backend.info.name)
        if backend is self._backend:
            if isinstance(error, ContextOverflow):
                raise error  # The caller can shrink the request, which beats changing the model.
            if fault.transient:
                self._resting_until = time.monotonic() + REST_AFTER_OUTAGE
        return error


async def _back_off(fault: Fault, attempt: int) -> bool:
    """Wait for the next attempt, if one is worth making."""
    if not fault.transient or attempt == ATTEMPTS or fault.retry_after > LONGEST_DELAY:
        return False
    await sleep(fault.retry_after + FIRST_DELAY * 2 ** (attempt - 1) * random.uniform(0.5, 1))
    return True


def _fit(request: ModelRequest, info: ModelInfo) -> ModelRequest | None:
    """The request as a model with another budget can take it: without its oldest turns, if need be."""
    request = replace(request, tools=request.tools if info.calls_tools else (), stable_messages=0)
    excess = request.count_tokens() - info.budget
    if excess <= 0:
        return request
    if request.purpose != "reply":
        return None  # A summary or a count of part of the text would pass for one of the whole.
    instructions = [message for message in request.messages if message["role"] == "system"]
    turns = [message for message in request.messages if message["role"] != "system"]
    for start, message in enumerate(turns):
        # Starting at a user's message keeps each tool result with its call.
        if excess <= 0 and message["role"] == "user":
            return replace(request, messages=[*instructions, *turns[start:]])
        excess -= message_tokens(message)
    return None
