"""A message, as `message_json` gives it."""

from datetime import datetime
from typing import Annotated

from assistant.server.views.shape import Shape, ShapedLike
from assistant.server.views.sources import Source
from memory.llm.model import Json, Usage
from memory.store.tables import HandoffEvent, Role, Status, Thumb
from tools.answers.estimates import Estimate


class BudgetReport(Shape):
    budget: int
    tokens: int
    parts: dict[str, int]
    """The tokens of each part of the prompt."""
    whole_history_tokens: int
    """What a prompt with the whole conversation would have taken."""
    whole_history_input_cost: float


class Confirmation(Shape):
    estimate: Estimate
    label: str
    """The words for a button that agrees to the cost."""


class Rating(Shape):
    thumb: Thumb
    comment: str | None
    """What the user wrote about the reply."""


class StoredMessage(Shape):
    id: str
    seq: int
    """Its place in the conversation."""
    turn: int
    """The `seq` of the message that it answers, or else its own."""
    role: Role
    name: str | None
    text: str
    created_at: datetime
    utc_offset: int | None = None
    """How many minutes the user's clock was ahead of UTC."""
    status: Status
    reply_to: str | None
    superseded: bool
    """Whether an edit or another answer has taken its place."""
    label: str | None = None
    """For a tool's call: what was done, in words for a person."""
    hidden: bool | None = None
    """With `hide_forgotten`: whether some or all of its text has been replaced by asterisks."""
    pictures: list[str] | None = None
    """The ids of its pictures."""
    handoff: HandoffEvent | None = None
    """What a `system` message records, if it is a handoff's note. `name` is then the agent's."""
    sources: list[Source] | None = None
    usage: Usage | None = None
    context: BudgetReport | None = None
    """How the token budget of a reply's prompt was spent."""
    confirmation: Confirmation | None = None
    """There if the reply asks for consent to a cost."""
    cut_off: bool | None = None
    """Whether the reply ran into its token limit."""
    unsupported: list[str] | None = None
    """The reply's numbers and quotations that are not in the documents that it drew on."""
    rating: Rating | None = None
    """There if the user has rated the reply."""


MessageView = Annotated[Json, ShapedLike(StoredMessage)]
