"""Leaving room for thinking, which counts against a reply's cap (its `max_tokens`)."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from assistant.models.faults import Fault
from memory.errors import ContextOverflow
from memory.llm.model import TOKENIZER_MARGIN, ModelInfo, ModelRequest, Purpose

FIRST_ROOM = 8192
LARGEST_ROOM = 32_768
_SMALLEST_STEP = 256


@dataclass(slots=True)
class ThinkingHabits:
    """What has been learnt of one model's thinking since the server started."""

    room: int | None
    """Tokens to add to each cap. None until the model is known to think."""
    largest_cap: int = 0
    """The largest cap that its server has taken."""
    starts_inside: dict[Purpose, bool] = field(default_factory=dict)
    """Whether its replies start in the middle of a `<think>` block. Those asked not to think may not."""


class CapSearch:
    """One call's search for a cap that the model can think within, and that its server accepts."""

    def __init__(self, request: ModelRequest, info: ModelInfo, habits: ThinkingHabits) -> None:
        self.text_tokens = request.max_tokens or info.reply_tokens
        self._request, self._info, self._habits = request, info, habits
        self._room = None if habits.room is None else min(habits.room, self._room_limit)
        self._too_small: int | None = None
        self._too_large: int | None = None

    @cached_property
    def _room_limit(self) -> int:
        """The most room there can be. It is lazy, since it may have to count the prompt."""
        return 0 if self._request.has_clients_cap else _most_room(self._request, self._info, self.text_tokens)

    @property
    def tokens(self) -> int:
        return self.text_tokens + (self._room or 0)

    def applied_to(self, request: ModelRequest) -> ModelRequest:
        if self._room is None:
            return request
        return replace(request, max_tokens=self.tokens, thinking_room=self._room)

    def may_have_caused(self, fault: Fault) -> bool:
        """Return whether the server may have refused the request because the cap is too large.

        Servers word this refusal in many ways, or give no reason.
        """
        if "cap" in fault.topics:
            return True
        info = self._info
        if fault.code == ContextOverflow.code:
            # The model's own tokenizer and template may need far more tokens than were allowed for.
            return info.window is None or 2 * info.budget + self.tokens > info.window
        is_untried = info.longest_output is None and self.tokens > self._habits.largest_cap
        return fault.is_plain_rejection and is_untried

    def widen(self) -> bool:
        """Raise the room for thinking, after thinking used up the cap. Returns whether it could rise."""
        room = self._too_small = self._room or 0
        if self._too_large is None:
            self._room = min(max(4 * room, FIRST_ROOM), self._room_limit)
            self._habits.room = max(self._habits.room or 0, self._room)
        else:
            self._room = (room + self._too_large) // 2
        return self._room - room >= _SMALLEST_STEP

    def narrow(self) -> bool:
        """Lower the room for thinking, after the server refused the size. Returns whether that can help."""
        if not self._room:
            return False
        self._too_large = self._room
        self._room = ((self._too_small or 0) + self._room) // 2
        if self._room - (self._too_small or 0) >= _SMALLEST_STEP:
            return True
        self._room = 0
        return self._too_small is None

    def remember(self, *, has_thought: bool) -> None:
        """Save what this call has shown in the model's habits, once it has a reply."""
        self._habits.largest_cap = max(self._habits.largest_cap, self.tokens)
        if self._too_large is not None:
            self._habits.room = self._room
        elif has_thought and self._habits.room is None:
            self._habits.room = FIRST_ROOM


def _most_room(request: ModelRequest, info: ModelInfo, text_tokens: int) -> int:
    """Return the most thinking tokens that the model's window and longest output leave room for."""
    most = min(LARGEST_ROOM, (info.longest_output or LARGEST_ROOM + text_tokens) - text_tokens)
    # Counting a prompt takes milliseconds, so it is done only where the window could bind.
    if info.window and info.budget / TOKENIZER_MARGIN + text_tokens + most > info.window:
        most = min(most, int(info.window - request.count_tokens() / TOKENIZER_MARGIN) - text_tokens)
    return max(most, 0)
