"""Asking a model about quoted text, for prose or for validated JSON."""

from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from memory.errors import BadModelReply, ReplyCutOff
from memory.llm.model import Completion, Json, Model, ModelRequest, Purpose, complete
from memory.text import clean

Shape = TypeVar("Shape", bound=BaseModel)


def task_request(
    instructions: str,
    data: str,
    purpose: Purpose,
    max_tokens: int | None = None,
    shape: type[BaseModel] | None = None,
) -> ModelRequest:
    """Build a request that has a model do a task on some text, at temperature 0.

    `instructions` are ours and take the system role; `data` holds everything that others wrote.
    With a `shape`, the instructions must ask for JSON too. llama.cpp's grammar lets a model think first,
    and one that was not told what to write can think until its cap.
    """
    assert shape is None or "JSON" in instructions
    return ModelRequest(
        [{"role": "system", "content": instructions}, {"role": "user", "content": data}],
        purpose,
        max_tokens,
        schema=schema_of(shape) if shape else None,
        sampling={"temperature": 0},
    )


async def ask_json(model: Model, request: ModelRequest, shape: type[Shape]) -> Shape:
    """Ask the model once, and return its reply as a `shape`.

    An unusable reply raises `ReplyCutOff` or `BadModelReply`, and never passes for an empty result.
    """
    return read_json(model, await complete(model, request), shape)


def read_json(model: Model, reply: Completion, shape: type[Shape]) -> Shape:
    """Parse the JSON object in a reply as a `shape`. Raises `ReplyCutOff` or `BadModelReply`."""
    # Models without schema support wrap the object in prose or a code fence.
    body = reply.text[reply.text.find("{") : reply.text.rfind("}") + 1]
    try:
        return shape.model_validate_json(body)
    except ValidationError:
        # Validation errors quote their input, which must stay out of logs.
        if reply.cut_off:
            raise ReplyCutOff(f"{model.info.name} ran out of room for its reply.") from None
        raise BadModelReply(f"{model.info.name} did not reply with the JSON asked for.") from None


def read_json_object(model: Model, reply: Completion) -> Json:
    """Return the JSON object in a reply, as far as it goes if it was cut off. Raises `BadModelReply`."""
    text = reply.text
    body = clean(text[text.find("{") : None if reply.cut_off else text.rfind("}") + 1])
    with suppress(ValueError):
        if isinstance(found := from_json(body, allow_partial=reply.cut_off and "trailing-strings"), dict):
            return found
    raise BadModelReply(f"{model.info.name} did not reply with the JSON asked for.")


@cache
def schema_of(shape: type[BaseModel]) -> Json:
    """Return a short JSON schema in the strict form that providers enforce: closed, all fields required."""
    schema = shape.model_json_schema()
    definitions = schema.pop("$defs", {})

    def tighten(node: Any) -> Any:
        if isinstance(node, list):
            return [tighten(item) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            return tighten(definitions[node["$ref"].rpartition("/")[2]])
        if fields := node.get("properties"):
            return {
                "type": "object",
                "properties": {name: tighten(field) for name, field in fields.items()},
                "required": list(fields),
                "additionalProperties": False,
            }
        return {key: tighten(value) for key, value in node.items() if key not in ("title", "default")}

    return dict(tighten(schema))
