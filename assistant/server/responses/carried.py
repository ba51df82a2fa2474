"""What a provider wants back with its tool calls, which travels in a reasoning item.

The item's `encrypted_content` is only encoded. Chat completions give a client the same fields in plain.
"""

import base64

from pydantic import BaseModel

from assistant.models.assembly.reasoning import REASONING_FIELDS
from assistant.server.completions.reply_stream import ReplyEnd
from memory.llm.model import ChatMessage, Json

_PREFIX = "threadkeep."


class _Carried(BaseModel):
    reasoning: Json
    signatures: dict[str, Json]
    """By the id of their call."""


def pack(ending: ReplyEnd) -> str | None:
    """Return a reasoning item's `encrypted_content`, or None if nothing has to come back."""
    signatures = {call.id: call.signatures for call in ending.tool_calls if call.signatures}
    if not (ending.tool_calls and (ending.reasoning or signatures)):
        return None
    carried = _Carried(reasoning=ending.reasoning, signatures=signatures)
    return _PREFIX + base64.b64encode(carried.model_dump_json().encode()).decode()


def restore(message: ChatMessage, packed: str) -> None:
    """Put what `pack` returned back on the message with the calls. Another server's reasoning is dropped."""
    if not packed.startswith(_PREFIX):
        return
    try:
        carried = _Carried.model_validate_json(base64.b64decode(packed.removeprefix(_PREFIX)))
    except ValueError:
        return
    message.update({name: value for name, value in carried.reasoning.items() if name in REASONING_FIELDS})
    message["tool_calls"] = [carried.signatures.get(call["id"], {}) | call for call in message["tool_calls"]]
