"""The `Model` that the service uses: bounded retries, then a fallback, then one clear error."""

import logging
import random
import time
from asyncio import sleep
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from assistant.models.assembly.assembler import ReplyAssembler
from assistant.models.backend import Backend
from assistant.models.faults import Fault, out_of_room
from assistant.models.idle_timeout import IdleTimeout
from assistant.models.thinking_room import FIRST_ROOM, CapSearch, ThinkingHabits
from memory.errors import ContextOverflow, ModelError
from memory.llm.model import RESTART, Completion, ModelInfo, ModelRequest, Restart, message_tokens
from memory.llm.pictures import keeping_pictures, pictures_in
from memory.prompt.chat_messages import with_calls_as_text

logger = logging.getLogger(__name__)

ATTEMPTS = 3
FIRST_DELAY = 0.5
LONGEST_DELAY = 20.0
FALLBACK_FIRST_SECONDS = 30.0
"""After an outage the fallback is asked first for this long, so that turns do not all wait for retries."""

_Pieces = AsyncGenerator[str | Restart | Completion, None]


class ReliableModel:
    """A `Model` that retries its back end, and then tries the fallback."""

    def __init__(self, backend: Backend, fallback: Backend | None, habits: dict[str, ThinkingHabits]) -> None:
        """Wrap the back ends. `habits` is filled in by model name, and shared with their other users."""
        self._backend = backend
        self._fallback = fallback
        self._fallback_first_until = 0.0
        self._habits = habits

    @property
    def info(self) -> ModelInfo:
        return self._backend.info

    async def stream(self, request: ModelRequest) -> _Pieces:
        errors: list[ModelError] = []
        for backend in self._backends_in_order():
            if fitted := self._fit(request, backend):
                try:
                    async with aclosing(self._ask(backend, fitted)) as pieces:
                        async for piece in pieces:
                            yield piece
                    return
                except Fault as fault:
                    errors.append(self._give_up(backend, fault))
        raise type(errors[0])(" ".join(error.message for error in errors), code=errors[0].code)

    async def _ask(self, backend: Backend, request: ModelRequest) -> _Pieces:
        """Ask one back end until it answers, changing the request where a failure shows how."""
        info = backend.info
        habits = self._habits.setdefault(info.name, ThinkingHabits(FIRST_ROOM if info.thinks else None))
        cap, failures = CapSearch(request, info, habits), 0
        while True:
            sent = cap.applied_to(request)
            starts_inside = habits.starts_inside.get(request.purpose, info.opens_thinking)
            assembler = ReplyAssembler(sent, cap.tokens, backend.prices, starts_inside=starts_inside)
            try:
                async with aclosing(_attempt(backend, sent, assembler, cap.text_tokens)) as pieces:
                    async for piece in pieces:
                        yield piece
                completion = assembler.finish(info.name)
            except Fault as fault:
                logger.warning("%s %s", info.name, fault.cause)
                if assembler.has_text:
                    yield RESTART
                if fault.is_plain_rejection and request.calls_made_by and "cap" not in fault.topics:
                    # A signature can be bound to a prompt that has since had to change.
                    request = _with_text_calls(request)
                    continue
                if cap.may_have_caused(fault) and cap.narrow():
                    continue
                if await _back_off(fault, failures := failures + 1):
                    continue
                raise
            habits.starts_inside[request.purpose] = assembler.started_inside or (
                starts_inside and completion.cut_off
            )
            if assembler.thinking_used_up_cap(cap.text_tokens) and not request.has_clients_cap:
                if cap.widen():
                    logger.info("%s used up its cap on thinking, and is given more room.", info.name)
                    if assembler.has_text:
                        yield RESTART
                    continue
                if not completion.text.strip():
                    raise out_of_room()
            cap.remember(has_thought=assembler.has_thought)
            # Only a request shows that a model of unknown abilities cannot see.
            seen = pictures_in(request.messages) if backend.info.sees_pictures else ()
            yield replace(completion, pictures=tuple(seen))
            return

    def _fit(self, request: ModelRequest, backend: Backend) -> ModelRequest | None:
        """Adapt the request to this back end. Returns None if the fallback cannot take it."""
        if request.calls_made_by not in (None, backend.info.name):
            request = _with_text_calls(request)
        if pictures := pictures_in(request.messages):
            seen = [picture for picture in pictures if picture.is_visible_to(backend.info)]
            request = replace(request, messages=keeping_pictures(request.messages, seen))
        return request if backend is self._backend else _fit_fallback(request, backend.info)

    def _backends_in_order(self) -> list[Backend]:
        if self._fallback is None:
            return [self._backend]
        is_fallback_first = time.monotonic() < self._fallback_first_until
        return [self._fallback, self._backend] if is_fallback_first else [self._backend, self._fallback]

    def _give_up(self, backend: Backend, fault: Fault) -> ModelError:
        """Note that a back end has failed for good, and return the error to report for it."""
        error = fault.as_error(backend.info.name)
        if backend is self._backend:
            if isinstance(error, ContextOverflow):
                raise error  # The caller can shrink the request, which beats changing the model.
            if fault.transient:
                self._fallback_first_until = time.monotonic() + FALLBACK_FIRST_SECONDS
        return error


async def _attempt(
    backend: Backend, request: ModelRequest, assembler: ReplyAssembler, text_tokens: int
) -> _Pieces:
    """Make one attempt, feed its chunks to `assembler`, and charge the meters however it ends."""
    for meter in request.meters:
        meter.admit(request)
    # The provider's cap includes the room to think, so the longest reply is ours to hold.
    is_ours_to_cut = request.purpose == "reply" and bool(request.thinking_room)
    arrivals, is_billed = backend.attempt(request), True
    try:
        async with aclosing(arrivals):
            with IdleTimeout(backend.idle_timeout(request)) as timeout:
                while chunks := await timeout.wait_for(anext(arrivals, None)):
                    for piece in assembler.add(chunks):
                        yield piece
                    if is_ours_to_cut and assembler.cut_at(text_tokens):
                        break
    except Exception as error:
        is_billed = assembler.has_begun or (isinstance(error, Fault) and error.is_billed)
        raise
    finally:
        if is_billed and request.meters:
            usage = assembler.usage()
            for meter in request.meters:
                meter.charge(usage)


def _with_text_calls(request: ModelRequest) -> ModelRequest:
    return replace(request, messages=with_calls_as_text(request.messages), calls_made_by=None)


async def _back_off(fault: Fault, attempt: int) -> bool:
    """Wait before the next attempt. Returns False at once if none is worth making."""
    if not fault.transient or attempt == ATTEMPTS or fault.retry_after > LONGEST_DELAY:
        return False
    await sleep(fault.retry_after + FIRST_DELAY * 2 ** (attempt - 1) * random.uniform(0.5, 1))
    return True


def _fit_fallback(request: ModelRequest, info: ModelInfo) -> ModelRequest | None:
    """Fit the request to the fallback's budget, dropping its oldest turns if need be.

    Returns None if the fallback cannot take it.
    """
    if request.needs_tools and not info.calls_tools:
        return None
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
