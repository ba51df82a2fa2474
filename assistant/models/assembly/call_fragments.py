"""Joining the streamed fragments of a reply's tool calls."""

from dataclasses import dataclass, field
from uuid import uuid4

from assistant.models.assembly.reasoning import storable
from memory.llm.model import Json, ToolCall, is_json_object
from memory.text import clean

_SIGNATURE_FIELDS = ("extra_content", "provider_specific_fields")
"""Where Gemini's signature is on a tool call, from its own server and through litellm."""


@dataclass(slots=True)
class _PartialCall:
    id: str = ""
    name: str = ""
    arguments: str = ""
    signatures: Json = field(default_factory=dict)

    def is_followed_by(self, id: str, arguments: str) -> bool:
        """Return whether a fragment with this call's index starts a new call.

        The index alone does not tell, because some servers give all calls the same one.
        """
        if id and self.id:
            return id != self.id
        return arguments.startswith("{") and is_json_object(self.arguments)


class CallFragments:
    """Collects the fragments of a reply's tool calls as they arrive."""

    def __init__(self) -> None:
        self.chars = 0
        """The length of all the arguments so far."""
        self._calls: list[_PartialCall] = []
        self._latest_by_index: dict[int, _PartialCall] = {}

    def __bool__(self) -> bool:
        return bool(self._calls)

    @property
    def text(self) -> str:
        return "".join(call.name + call.arguments for call in self._calls)

    def add(self, index: int, fragment: Json) -> None:
        function = fragment.get("function") or {}
        id, name = str(fragment.get("id") or ""), str(function.get("name") or "")
        arguments = function.get("arguments") or ""
        call = self._latest_by_index.get(index)
        if call is None or (name and call.is_followed_by(id, arguments)):
            self._calls.append(call := _PartialCall())
            self._latest_by_index[index] = call
        # The id and the name come once or are repeated; only the arguments come in fragments.
        call.id, call.name = id or call.id, name or call.name
        call.arguments += arguments
        call.signatures |= {name: fragment[name] for name in _SIGNATURE_FIELDS if fragment.get(name)}
        self.chars += len(arguments)

    def joined(self) -> list[ToolCall]:
        """Return the whole calls, each with an id. The caller must still clean their arguments."""
        return [
            ToolCall(
                clean(call.id) or f"call_{uuid4().hex}",
                clean(call.name),
                call.arguments,
                storable(call.signatures),
            )
            for call in self._calls
        ]
