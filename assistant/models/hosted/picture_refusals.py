"""Sending fewer pictures to a server that refuses a request, and learning that its model cannot see."""

from dataclasses import replace

from assistant.models.faults import Fault
from memory.llm.model import ModelRequest
from memory.llm.pictures import keeping_pictures, pictures_in

_LEAST_ORDINARY_SIDE = 32
"""Some models that can see refuse a picture with a shorter side."""


def with_fewer_pictures(request: ModelRequest) -> ModelRequest | None:
    """Return the request to try after its pictures were refused, or None if it has none.

    A link may have expired, and a server may take only one picture. So older links go first, then every
    link, then all but the newest picture, and last that one.
    """
    pictures = pictures_in(request.messages)
    files = [picture for picture in pictures if not picture.is_link]
    newest_links = [picture for picture in pictures_in(request.messages[-1:]) if picture.is_link]
    for kept in ([*files, *newest_links], files, files[-1:], []):
        if any(picture not in kept for picture in pictures):
            return replace(request, messages=keeping_pictures(request.messages, kept))
    return None


def shows_no_vision(fault: Fault, refused: ModelRequest) -> bool:
    """Return whether a refusal shows that the model cannot see, if it takes the request without pictures."""
    return fault.topics <= {"pictures"} and any(
        min(picture.width, picture.height) >= _LEAST_ORDINARY_SIDE
        for picture in pictures_in(refused.messages)
    )
