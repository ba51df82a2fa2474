"""Files that take long to make, and are kept for later starts."""

import os
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock


def made_once(file: Path, make: Callable[[Path], None]) -> Path:
    """Return `file`, first having `make` write it if it is missing. It appears whole or not at all."""
    with FileLock(file.with_suffix(".lock")):
        if not file.exists():
            draft = file.with_suffix(".partial")
            try:
                make(draft)
                with draft.open("r+b") as written:
                    os.fsync(written.fileno())
                draft.rename(file)
            finally:
                draft.unlink(missing_ok=True)
    return file
