"""Writing files that are private, appear whole or not at all, and survive a power cut."""

import errno
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock


@contextmanager
def whole_file(path: Path, *, replace: bool = False) -> Iterator[Path]:
    """Yield an empty temporary file, private to this user, and move it to `path` if the block succeeds.

    Without `replace`, it raises `FileExistsError` if `path` exists, before the block or after it.
    """
    if not replace:
        _require_absent(path)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".temporary-")
    os.close(descriptor)
    temporary = Path(name)
    try:
        yield temporary
        _sync_path(temporary, os.O_RDWR)
        if replace:
            temporary.replace(path)
        else:
            _move_to_new_name(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
    with suppress(OSError):  # Not every file system can sync a folder.
        _sync_path(path.parent, os.O_RDONLY)


def sync(descriptor: int) -> None:
    """Put a file's data on the disk. On macOS, `fsync` alone leaves it in the drive's cache."""
    if sys.platform == "darwin":
        import fcntl

        with suppress(OSError):  # Network file systems lack it.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def _move_to_new_name(temporary: Path, path: Path) -> None:
    try:
        path.hardlink_to(temporary)  # Unlike a rename, it fails if the name is taken.
    except FileExistsError:
        raise
    except OSError:
        # FAT, exFAT and many network and container mounts have no hard links, so writers take turns.
        lock = path.with_name(f".{path.name}.lock")
        try:
            with FileLock(lock):
                _require_absent(path)
                temporary.rename(path)
        finally:
            lock.unlink(missing_ok=True)


def _require_absent(path: Path) -> None:
    if os.path.lexists(path):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path))


def _sync_path(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        sync(descriptor)
    finally:
        os.close(descriptor)
