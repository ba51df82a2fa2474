"""The edition of the readers, which tells whether reading a file again could give a better text."""

import hashlib
from functools import cache
from pathlib import Path

from tools.readers.ocr.extra import has_ocr


def current_edition() -> str:
    """Return a name that changes whenever the readers' code does, or OCR is added or removed."""
    return _source_digest() + "+ocr" * has_ocr()


@cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()[:16]
