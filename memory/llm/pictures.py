"""Pictures in the messages of a request: what they cost, and what a model gets in their place.

A message keeps its plain-text `content` and lists its pictures under `pictures`, so that text can be joined
and counted as ever. Each picture has a mark in the text, where it stands. A back end turns both into parts.
"""

import base64
import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Final, Literal

from memory.llm.model import ChatMessage, Json, ModelInfo

MediaType = Literal["image/jpeg", "image/png", "text/uri-list"]
LINK: Final = "text/uri-list"
"""The media type of a picture that only the provider fetches. Its data is its address."""
LEAST_PICTURE_TOKENS = 300
"""Some models charge 256 tokens or so whatever the size. It also covers any note in a picture's place."""
MOST_PICTURE_TOKENS = 1600
PIXELS_A_TOKEN = 750

CANNOT_SEE = (
    "[The user sent a picture here, but you cannot see it. Tell them so, and do not guess what it shows.]"
)
NOT_SHOWN = "[A picture was here, but is not shown now. If you need it, ask for it again.]"

_MARK = "\ufdd0"
"""Unicode keeps this code point out of text, for a program's own use."""
_BASE_TOKENS, _TILE_TOKENS, _TILE_PIXELS, _TILED_SHORT_SIDE = 85, 170, 512, 768


@dataclass(frozen=True, slots=True)
class Picture:
    """A picture in a form that every provider takes, or a link to one."""

    media_type: MediaType
    data: bytes = field(repr=False)
    width: int = 0
    height: int = 0

    @property
    def is_link(self) -> bool:
        return self.media_type == LINK

    @property
    def url(self) -> str:
        if self.is_link:
            return self.data.decode()
        return f"data:{self.media_type};base64,{base64.b64encode(self.data).decode()}"

    @property
    def tokens(self) -> int:
        return MOST_PICTURE_TOKENS if self.is_link else picture_tokens(self.width, self.height)

    def is_visible_to(self, model: ModelInfo) -> bool:
        return model.sees_pictures and (model.takes_links or not self.is_link)


def picture_tokens(width: int, height: int) -> int:
    """Estimate a picture's tokens, as the higher of a count by area and a count by tiles."""
    scale = min(_TILED_SHORT_SIDE / min(width, height), 1) / _TILE_PIXELS
    by_tiles = _BASE_TOKENS + _TILE_TOKENS * math.ceil(width * scale) * math.ceil(height * scale)
    return max(math.ceil(width * height / PIXELS_A_TOKEN), by_tiles, LEAST_PICTURE_TOKENS)


def joined_content(pieces: Iterable[str | Picture]) -> Json:
    """Return the `content` and any `pictures` of a message that holds these pieces, a line each."""
    pieces = [piece for piece in pieces if piece]
    content = "\n".join(piece if isinstance(piece, str) else _MARK for piece in pieces)
    pictures = [piece for piece in pieces if isinstance(piece, Picture)]
    return {"content": content} | ({"pictures": pictures} if pictures else {})


def pictures_in(messages: Iterable[ChatMessage]) -> list[Picture]:
    return [picture for message in messages for picture in message.get("pictures", ())]


def keeping_pictures(
    messages: Iterable[ChatMessage], kept: Collection[Picture], note: str = CANNOT_SEE
) -> list[ChatMessage]:
    """Return the messages with `note` in place of each picture that is not `kept`."""

    def noted(message: ChatMessage) -> ChatMessage:
        pieces = [each if isinstance(each, str) or each in kept else note for each in _pieces(message)]
        return _without_pictures(message) | joined_content(pieces)

    return [noted(message) if "pictures" in message else message for message in messages]


def with_content_parts(messages: Iterable[ChatMessage]) -> list[ChatMessage]:
    """Return the messages in OpenAI's format, where one with pictures has a list of parts."""
    return [
        _without_pictures(message) | {"content": [*map(_part, _pieces(message))]}
        if "pictures" in message
        else message
        for message in messages
    ]


def _pieces(message: ChatMessage) -> Sequence[str | Picture]:
    """Return a message's text and pictures in order. Blank text is left out, since providers refuse it."""
    pictures = message["pictures"]
    first, *following = (text.strip("\n") for text in message["content"].split(_MARK, len(pictures)))
    pieces = [first, *(piece for pair in zip(pictures, following, strict=True) for piece in pair)]
    return [piece for piece in pieces if isinstance(piece, Picture) or piece.strip()]


def _part(piece: str | Picture) -> Json:
    if isinstance(piece, str):
        return {"type": "text", "text": piece}
    return {"type": "image_url", "image_url": {"url": piece.url}}


def _without_pictures(message: ChatMessage) -> ChatMessage:
    return {name: value for name, value in message.items() if name != "pictures"}
