"""The websocket frames that a client may send."""

import json
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, StrictInt, TypeAdapter, ValidationError

from assistant.server.dependencies import MAX_SEQ, CleanText, Id
from assistant.server.json_shape import check_shape
from memory.errors import InvalidInput
from memory.language.time_zones import TimeZone


class _Strict(BaseModel, extra="forbid"):
    """A frame that refuses the fields which it would not read."""


class Auth(_Strict):
    type: Literal["auth"]
    token: str
    user: Id | None = None


class Send(_Strict):
    type: Literal["send"]
    conversation: Id
    id: Id
    text: CleanText
    pictures: list[Id] | None = None
    replaces: Id | None = None
    name: Id | None = None
    time_zone: TimeZone | None = None


class Confirm(_Strict):
    type: Literal["confirm"]
    conversation: Id
    id: Id
    reply: Id
    time_zone: TimeZone | None = None


class Regenerate(_Strict):
    type: Literal["regenerate"]
    conversation: Id
    id: Id
    reply_to: Id


class CancelReply(_Strict):
    type: Literal["cancel"]
    conversation: Id
    reply_to: Id | None = None


class Ping(_Strict):
    type: Literal["ping"]


class Subscribe(_Strict):
    type: Literal["subscribe"]
    conversation: Id
    after: StrictInt = Field(default=0, ge=0, le=MAX_SEQ)


class Unsubscribe(_Strict):
    type: Literal["unsubscribe"]
    conversation: Id


Request = Auth | Send | Confirm | Regenerate | CancelReply | Subscribe | Unsubscribe
Frame = Request | Ping
_FRAME: TypeAdapter[Frame] = TypeAdapter(Annotated[Frame, Field(discriminator="type")])
_TYPES = "auth, send, confirm, regenerate, cancel, subscribe, unsubscribe or ping"


def parse_frame(text: str | None) -> Frame:
    """Parse and validate a frame.

    The error for an invalid one names the field, and carries the frame's conversation and message ids.
    """
    check_shape((text or "").encode())
    try:
        # Unlike faster parsers, this one lets a lone surrogate through to be cleaned.
        data = json.loads(text or "")
    except ValueError:
        data = None
    if not isinstance(data, dict):
        raise InvalidInput("A frame must be a JSON object, sent as text.")
    try:
        return _FRAME.validate_python(data)
    except ValidationError as error:
        problems = [
            problem | {"loc": problem["loc"][1:]}
            if problem["loc"]
            else {"loc": ["type"], "msg": f"use {_TYPES}"}
            for problem in error.errors(include_input=False)
        ]
        invalid = InvalidInput.naming_fields(problems)
        invalid.details = {
            "conversation": _id_or_none(data.get("conversation")),
            "reply_to": _id_or_none(data.get("id")),
        }
        raise invalid from None


_ID: TypeAdapter[str] = TypeAdapter(Id)


def _id_or_none(value: Any) -> str | None:
    try:
        return _ID.validate_python(value)
    except ValidationError:
        return None
