"""Finds the files that hold history in a download, whether it is a zip or has been unpacked."""

import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile

from memory.errors import InvalidInput, TooLarge

ZIP_START = b"PK\x03\x04"
MOST_GROWTH = 200
"""How many times its own size a zip's history may take. JSON shrinks to about a tenth."""

_ALWAYS_UNPACKED_BYTES = 16 * 2**20
_IS_ENCRYPTED = 0x1
_HISTORY_FILE = re.compile(
    r"(?:^|/)(?:(?:conversations|memories|projects)(?:[-_ ][^/]*)?\.(?:json|zip)"
    r"|(?:memories|projects)/[^./][^/]*\.json)$",
    re.IGNORECASE,
)

NamedFile = tuple[str, IO[bytes]]


def history_files(path: Path) -> Iterator[NamedFile]:
    """Open each JSON file of history in a folder or a zip, in turn."""
    if not path.is_dir():
        with path.open("rb") as file:
            yield from _unzipped(path.name, file, path.stat().st_size)
        return
    names = sorted(each.relative_to(path).as_posix() for each in path.rglob("*") if each.is_file())
    history = list(filter(_HISTORY_FILE.search, names))
    # Beside unpacked history, any other zip is a file that was uploaded to a chat.
    if all(map(_is_zip, history)):
        history = [name for name in names if name in history or (_is_zip(name) and "/" not in name)]
    for name in history:
        if _is_zip(name):
            yield from history_files(path / name)
        else:
            with (path / name).open("rb") as file:
                yield name, file


@contextmanager
def unzipping() -> Iterator[None]:
    """Turn the errors of a damaged zip, which may show at any read, into `InvalidInput`."""
    try:
        yield
    except (BadZipFile, zlib.error, EOFError, NotImplementedError, UnicodeDecodeError):
        raise InvalidInput("the zip is damaged or incomplete. Download it again.") from None


def _unzipped(name: str, file: IO[bytes], size: int, *, is_inner: bool = False) -> Iterator[NamedFile]:
    """Open the JSON files of a zip, and of the zips in it. `size` is what it took of the download."""
    with ZipFile(file) as archive:
        members = [each for each in archive.infolist() if _HISTORY_FILE.search(each.filename)]
        # A member is never read past the size that it declares.
        if sum(each.file_size for each in members) > max(size * MOST_GROWTH, _ALWAYS_UNPACKED_BYTES):
            raise TooLarge(
                f"it unpacks to over {MOST_GROWTH} times its size. If you trust it, unpack it yourself."
            )
        for member in sorted(members, key=lambda each: each.filename):
            # The other methods decompress without a bound.
            if member.flag_bits & _IS_ENCRYPTED or member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
                raise InvalidInput("it is encrypted or oddly compressed. Unpack it, and import the folder.")
            place = f"{name}/{member.filename}"
            with archive.open(member) as content:
                if not _is_zip(place):
                    yield place, content
                elif is_inner:
                    raise InvalidInput("its zips are nested too deeply. Unpack it, and import the folder.")
                else:
                    # Reading a zip takes seeks, and each would decompress the outer one again.
                    with TemporaryFile() as copy:
                        shutil.copyfileobj(content, copy)
                        yield from _unzipped(place, copy, member.compress_size, is_inner=True)


def _is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")
