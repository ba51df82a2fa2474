"""One request on its way to a response: a turn of a conversation, or a call of the bare model."""

from dataclasses import dataclass
from typing import Protocol

from assistant.delivery.hub import ConversationAddress
from assistant.server.completions.remembered import answer_turn
from assistant.server.completions.reply_stream import ReplyEnd, ReplyStream
from assistant.server.completions.request import CompletionRequest
from assistant.server.completions.stateless import answer_once, mask_arguments
from assistant.server.responses.output import finished
from assistant.service import Service
from memory.llm.model import ChatMessage, Json
from memory.messages.log import NewMessage
from memory.resent.request import Resent
from memory.store.tables import Owner

_NOT_KEPT: Json = {"instructions": None, "tools": [], "tool_choice": "auto"}
"""An agent sends these again with every request, and they are most of its size."""
_IN_THE_LOG: Json = {"output": [], "threadkeep": None}


class Exchange(Protocol):
    response: Json
    """The response in progress. Its id is final by the reply's first piece."""

    def reply(self) -> ReplyStream: ...

    async def finish(self, ending: ReplyEnd) -> Json:
        """Return the whole response, once a later request can continue it."""


@dataclass
class TurnExchange:
    """A request with a conversation. Its text is stored only in the log."""

    service: Service
    response: Json
    address: ConversationAddress
    resent: Resent
    system_text: str
    """The system messages that the request itself has brought."""

    def reply(self) -> ReplyStream:
        return answer_turn(self.service, *self.address, self.resent)

    async def finish(self, ending: ReplyEnd) -> Json:
        response = finished(self.response, ending)
        [masked] = await self.service.log.prepare([NewMessage("", "system", self.system_text)])
        is_kept = await self.service.turn_responses.keep(
            *self.address,
            ending.stored["reply_id"] or ending.tool_calls[0].id,
            masked.text,
            response | _NOT_KEPT | _IN_THE_LOG,
        )
        return response | {"store": is_kept}


@dataclass
class BareExchange:
    """A request without a conversation. Given a `keeper`, it becomes a link of that owner's chain."""

    service: Service
    response: Json
    completion: CompletionRequest
    payer: str | None
    keeper: Owner | None
    new_messages: list[ChatMessage]

    def reply(self) -> ReplyStream:
        may_truncate = self.response["truncation"] == "auto"
        return answer_once(self.service, self.completion, self.payer, may_truncate=may_truncate)

    async def finish(self, ending: ReplyEnd) -> Json:
        response = finished(self.response, ending)
        if not self.keeper:
            return response
        # Card numbers are masked here as they are wherever else text is stored.
        parts = [part for each in self.new_messages for part in each["content"] if part["type"] == "text"]
        texts = [*(part["text"] for part in parts), ending.text]
        masked = await self.service.log.prepare([NewMessage("", "user", text) for text in texts])
        for part, message in zip(parts, masked, strict=False):
            part["text"] = message.text
        calls = (call for each in self.new_messages for call in each.get("tool_calls", ()))
        await mask_arguments(self.service.log, calls)
        is_kept = await self.service.response_chains.keep(
            self.keeper, self.new_messages, response | _NOT_KEPT, sum(each.tokens for each in masked)
        )
        return response | {"store": is_kept}
