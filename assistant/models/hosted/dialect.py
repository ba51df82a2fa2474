"""The form in which one hosted model takes a request, and how a refusal changes that form."""

import json
from dataclasses import dataclass, replace
from typing import Literal, Self

from assistant.models.faults import Fault
from memory.llm.model import ChatMessage, Json, ModelRequest
from memory.llm.pictures import pictures_in, with_content_parts
from memory.prompt.chat_messages import alternating

Ability = Literal["known", "assumed", "refused"]


@dataclass(frozen=True, slots=True)
class Dialect:
    """The form that a model takes requests in: what litellm knows of it, less what its server has refused."""

    json_mode: Literal["json_schema", "json_object", "prompt"]
    thinking_hints: tuple[Json, ...]
    """Ways to ask for little or no thinking, best first."""
    may_think: bool
    """Whether hints are sent before the model has been seen to think."""
    tools: Ability
    """Whether the model calls tools. That is assumed until the server has taken or refused them."""
    cap_name: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    takes_temperature: bool = True
    responses_api: Literal["never", "with_tools", "always"] = "never"
    """When to use it beyond where litellm would, as at a gateway that litellm does not know."""
    vision: Ability = "refused"
    """Whether the model sees pictures. Like tools, that may be assumed."""

    def needs_responses_api(self, request: ModelRequest) -> bool:
        return self.responses_api == "always" or (self.responses_api == "with_tools" and bool(request.tools))

    def messages(self, request: ModelRequest) -> list[ChatMessage]:
        """Return the messages to send, with the schema written into them if the server cannot enforce it."""
        if not request.schema or self.json_mode == "json_schema":
            return with_content_parts(request.messages)
        shape = {"role": "system", "content": f"Reply in JSON: {json.dumps(request.schema)}"}
        return with_content_parts(alternating([shape, *request.messages]))

    def options(self, request: ModelRequest, default_cap: int) -> Json:
        """Return the request's other parameters, in the form that this server takes."""
        options = {self.cap_name: request.max_tokens or default_cap, **request.sampling}
        if request.tools and (self.tools != "refused" or request.needs_tools):
            options["tools"] = list(request.tools)
        else:  # Providers refuse these in a request without tools.
            options.pop("tool_choice", None)
            options.pop("parallel_tool_calls", None)
        if request.schema and self.json_mode == "json_schema":
            shape = {"name": "reply", "schema": request.schema, "strict": True}
            options["response_format"] = {"type": "json_schema", "json_schema": shape}
        elif request.schema and self.json_mode == "json_object":
            options["response_format"] = {"type": "json_object"}
        if request.purpose != "reply" and not self.takes_temperature:
            options.pop("temperature", None)
        return options | self._thinking_hint(request)

    def after_refusal(self, fault: Fault, request: ModelRequest) -> Self | None:
        """Return the dialect to try next, or None unless the fault is about an option we can do without."""
        topics = fault.topics
        if "responses_api" in topics and not self.needs_responses_api(request):
            return replace(self, responses_api="with_tools" if request.tools else "always")
        if "max_completion_tokens" in topics and self.cap_name == "max_tokens":
            return replace(self, cap_name="max_completion_tokens")
        if "temperature" in topics and request.purpose != "reply" and self.takes_temperature:
            return replace(self, takes_temperature=False)
        if "schema" in topics and request.schema and self.json_mode != "prompt":
            return replace(self, json_mode="json_object" if self.json_mode == "json_schema" else "prompt")
        if ("thinking" in topics or fault.is_unexplained) and self._thinking_hint(request):
            return replace(self, thinking_hints=self.thinking_hints[1:])
        is_optional = request.tools and not request.needs_tools and request.calls_made_by is None
        if "tools" in topics and is_optional and self.tools == "assumed":
            return replace(self, tools="refused")
        return None

    def blames_pictures(self, fault: Fault) -> bool:
        """Return whether a request may have been refused for its pictures."""
        return "pictures" in fault.topics or (self.vision == "assumed" and fault.is_unexplained)

    def after_success(self, request: ModelRequest, *, has_refused_pictures: bool) -> Self:
        """Return the dialect to keep after the server took this request.

        Once a server has taken tools or pictures, an error that names them is about one call or picture.
        """
        kept = replace(self, tools="known") if request.tools and self.tools == "assumed" else self
        if self.vision != "assumed":
            return kept
        if pictures_in(request.messages):
            return replace(kept, vision="known")
        return replace(kept, vision="refused") if has_refused_pictures else kept

    def _thinking_hint(self, request: ModelRequest) -> Json:
        """Return the options that ask for little thinking, or none for a chat reply.

        Replies think as the provider sees fit. Our own tasks are reading and copying, and need little.
        """
        thinks = self.may_think or request.thinking_room is not None
        return self.thinking_hints[0] if request.purpose != "reply" and thinks and self.thinking_hints else {}
