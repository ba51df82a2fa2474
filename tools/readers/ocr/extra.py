"""Whether the extra `ocr` is installed, and the refusal that says how to install it."""

import sys
from importlib.util import find_spec
from pathlib import Path

from memory.errors import InvalidInput


def has_ocr() -> bool:
    return find_spec("rapidocr") is not None


def needs_ocr(cause: str, code: str) -> InvalidInput:
    """Return a refusal with the command that installs OCR. It names no path, since any user may see it."""
    if Path(sys.prefix).resolve() == Path(__file__).resolve().parents[3] / ".venv":
        how = 'run this in Threadkeep\'s source folder: .venv/bin/pip install -e ".[ocr]"'
    else:
        how = 'run this in Threadkeep\'s source folder, with its environment active: pip install ".[ocr]"'
    return InvalidInput(f"{cause} Reading it needs OCR, which is not installed. To add it, {how}", code=code)
