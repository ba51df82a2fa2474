"""A reply while it is being written."""

from collections.abc import AsyncGenerator, Collection
from contextlib import aclosing
from dataclasses import dataclass, field

from assistant.delivery.events import Delta
from memory.llm.model import Completion, Json, Model, ModelRequest, Restart
from memory.prompt.history import History
from memory.prompt.layout import Context
from tools.answers.estimates import Bill


@dataclass(slots=True)
class PartialReply:
    """The reply so far. It lives outside the turn, so that a cancelled turn leaves it behind."""

    history: History
    bill: Bill
    text: str = ""
    """What has been written since the turn last waited for its client, if it has."""
    sources: list[Json] = field(default_factory=list)
    details: Json = field(default_factory=dict)
    context: Context | None = None
    """The last prompt that was sent."""
    completion: Completion | None = None
    """The answer to it."""
    awaits_client: bool = False
    """The turn has stopped at calls that its client must run."""

    def add(self, text: str) -> Delta:
        """Append text, and return the delta that tells clients of it."""
        delta = Delta(self.history.conversation.id, self.history.question.id, len(self.text), text)
        self.text += text
        return delta

    def rewind(self, length: int) -> Delta:
        """Keep only the first `length` characters, and return a delta that starts the reply afresh."""
        kept, self.text = self.text[:length], ""
        return self.add(kept)

    async def write(
        self, model: Model, request: ModelRequest, clients: Collection[str]
    ) -> AsyncGenerator[Delta, None]:
        """Add what a model writes, and yield the deltas. `clients` names the tools that the client runs.

        A reply in a client's format must hold nothing else, so text beside the server's own calls is left
        out of it. Until that is known, text that does not begin as JSON is held back.
        """
        start, held = len(self.text), ""
        is_exact = "response_format" in request.sampling and bool(request.tools)
        async with aclosing(model.stream(request)) as pieces:
            async for piece in pieces:
                if isinstance(piece, Restart):
                    held = ""
                    yield self.rewind(start)
                elif isinstance(piece, str):
                    held += piece
                    if not is_exact or len(self.text) > start or held.lstrip().startswith(("{", "[")):
                        yield self.add(held)
                        held = ""
                else:
                    self.completion, self.details["cut_off"] = piece, piece.cut_off
        names = {call.name for call in self.completion.tool_calls} if self.completion else set()
        if is_exact and names and names.isdisjoint(clients):
            if len(self.text) > start:
                yield self.rewind(start)
        elif held:
            yield self.add(held)

    def offer(self, *confirmations: Json | None) -> None:
        """Have clients show a button that agrees to a cost, if the reply asks about one."""
        for confirmation in filter(None, confirmations):
            self.details["confirmation"] = confirmation
