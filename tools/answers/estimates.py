"""What a run will cost, known before it starts."""

from dataclasses import asdict, dataclass, field, replace
from typing import Self

from memory.errors import Conflict
from memory.llm.model import Json, Model, Usage
from memory.text import counted
from tools.answers.fixed_sentences import fixed_sentence
from tools.tool import ToolResult

# A model without a known price is costed like a cheap hosted one, so that the ceiling still binds.
ASSUMED_INPUT_PRICE = 1e-6
ASSUMED_OUTPUT_PRICE = 4e-6

NOT_RUN = "Not run, because of its cost. Ask the user this, and do not call the tool again:"
"""How a tool's result starts when its run needs the user's consent, which a model cannot give."""
CONFIRMED_MARGIN = 2
"""Dense text takes more calls than an estimate foresees, and the user should not be asked twice for that."""


@dataclass(frozen=True, slots=True)
class Estimate:
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float = 0.0
    """In US dollars."""
    price_assumed: bool = False

    @classmethod
    def of(cls, model: Model, input_tokens: int, output_tokens: int, calls: int = 1) -> Self:
        """Price `calls` calls to the model that take these tokens between them."""
        info = model.info
        assumed = not (info.input_price or info.output_price)
        cost = (
            input_tokens * ASSUMED_INPUT_PRICE + output_tokens * ASSUMED_OUTPUT_PRICE
            if assumed
            else input_tokens * info.input_price + output_tokens * info.output_price
        )
        return cls(calls, input_tokens, output_tokens, cost, assumed)

    def __add__(self, other: "Estimate") -> "Estimate":
        return Estimate(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cost + other.cost,
            self.price_assumed or other.price_assumed,
        )

    def as_json(self) -> Json:
        return asdict(self)


@dataclass(slots=True)
class Bill:
    """What a run or a turn has spent so far, failed attempts included."""

    usage: Usage = field(default_factory=Usage)
    priced: Estimate = field(default_factory=Estimate)
    """The usage at the prices that estimates use. This is what a ceiling is compared with."""

    def add(self, model: Model, usage: Usage) -> None:
        self.usage += usage
        priced = Estimate.of(model, usage.input_tokens, usage.output_tokens)
        # A fallback may cost more than the model that was asked.
        self.priced += replace(priced, cost=max(priced.cost, usage.cost))


class ConfirmationRequired(Conflict):
    """A run would cost more than its ceiling, or has passed it, so the user must agree to go on."""

    code = "confirmation_required"

    def __init__(self, estimate: Estimate, ceiling: float, *, stopped: bool = False) -> None:
        tokens = estimate.input_tokens + estimate.output_tokens
        figures = f"{counted(estimate.calls, 'model call')}, {tokens:,} tokens and ${estimate.cost:.4f}"
        figures += " at an assumed price" if estimate.price_assumed else ""
        self.figures = (
            f"The run passed the ceiling of ${ceiling:g} after {figures}, and stopped. Its work is kept."
            if stopped
            else f"This would take about {figures}, which is above the ceiling of ${ceiling:g}."
        )
        super().__init__(
            f"{self.figures} Raise max_cost to go on.", estimate=estimate.as_json(), max_cost=ceiling
        )
        self.estimate = estimate
        self._stopped = stopped

    def as_offer(self, asked: str) -> Json:
        """Return a reply's `confirmation`: the estimate, and the label of a button that agrees to it."""
        return {"estimate": self.estimate.as_json(), "label": fixed_sentence("agree", asked)}

    def as_result(self, asked: str) -> ToolResult:
        """Return the result of a tool that stops here, and has its model ask the user."""
        return ToolResult(f"{NOT_RUN} {self.as_question(asked)}", confirmation=self.as_offer(asked))

    def as_question(self, asked: str) -> str:
        """Word this as a question for a chat, in the language of what was `asked`."""
        estimate = self.estimate
        price = (
            "" if estimate.price_assumed else fixed_sentence("price", asked, cost=max(estimate.cost, 0.01))
        )
        tokens = estimate.input_tokens + estimate.output_tokens
        phrase = "confirm_more" if self._stopped else "confirm"
        return fixed_sentence(phrase, asked, calls=estimate.calls, tokens=tokens, price=price)
