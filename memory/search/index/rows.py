"""The encoder's columns in a stored index row."""

from collections.abc import Sequence
from typing import Any

from memory.search.encoder import Encodes

KEYWORDS_ONLY = ""


def encoder_name(encoder: Encodes | None) -> str:
    return encoder.name if encoder else KEYWORDS_ONLY


def vector_columns(encoder: Encodes | None, encoded: Sequence[tuple[bytes, bytes]]) -> dict[str, Any]:
    """Return the encoder's columns of an index row, given each unit's sketch and codes."""
    return {
        "encoder": encoder_name(encoder),
        "sketches": b"".join(sketch for sketch, _ in encoded),
        "codes": b"".join(codes for _, codes in encoded),
    }
