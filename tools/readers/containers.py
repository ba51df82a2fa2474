"""The two containers in which office files come: zip archives, and Microsoft's older compound files."""

import io
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import olefile
from lxml import etree

from memory.errors import TooLarge
from tools.readers import limits

_PARSER_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, etree.LxmlError, struct.error),
    *(ArithmeticError, AssertionError, EOFError, LookupError, NotImplementedError, OSError, ValueError),
)
_SUFFIX_BY_FOLDER = {"word/": ".docx", "xl/workbook.bin": ".xlsb", "xl/": ".xlsx", "ppt/": ".pptx"}
_SUFFIX_BY_MEDIA_TYPE = {
    b"application/epub+zip": ".epub",
    b"application/vnd.oasis.opendocument.text": ".odt",
    b"application/vnd.oasis.opendocument.spreadsheet": ".ods",
    b"application/vnd.oasis.opendocument.presentation": ".odp",
}
_SUFFIX_BY_STREAM = {
    "WordDocument": ".doc",
    "Workbook": ".xls",
    "Book": ".xls",
    "PowerPoint Document": ".ppt",
    "__properties_version1.0": ".msg",
}


@contextmanager
def refusing_damage(kind: str, *errors: type[Exception]) -> Iterator[None]:
    """Turn what a parser raises on a broken file, and these further `errors`, into the refusal."""
    signs_of_damage = _PARSER_ERRORS + errors
    try:
        yield
    except signs_of_damage:
        raise limits.damaged(kind) from None


def open_archive(data: bytes) -> zipfile.ZipFile:
    """Open a zip archive, unless it is encrypted or too large when unpacked."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    # No member is ever unpacked beyond the size that it declares.
    if sum(member.file_size for member in archive.infolist()) > limits.EXPANDED_BYTES:
        raise TooLarge(f"The file expands to more than {limits.EXPANDED_BYTES // 2**20} MB.")
    if any(member.flag_bits & 1 for member in archive.infolist()):
        raise limits.encrypted()
    return archive


def xml_member(archive: zipfile.ZipFile, path: str) -> Any:
    """Parse an XML file in the archive, and return its root."""
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
    return etree.fromstring(archive.read(path), parser)


def streamed_elements(archive: zipfile.ZipFile, path: str, *names: str) -> Iterator[Any]:
    """Yield the elements with these names, in any namespace, from an XML file too large to hold at once."""
    with archive.open(path) as file:
        tags = [f"{{*}}{name}" for name in names]
        for _, element in etree.iterparse(file, tag=tags, resolve_entities=False, remove_comments=True):
            yield element
            element.clear()


def true_suffix(data: bytes) -> str:
    """Return the suffix that a container should have, by what it holds. Refuses an encrypted one."""
    return _archive_suffix(data) if data.startswith(b"PK") else _compound_file_suffix(data)


def _archive_suffix(data: bytes) -> str:
    with refusing_damage("office"), open_archive(data) as archive:
        names = archive.namelist()
        if "META-INF/manifest.xml" in names and b"encryption-data" in archive.read("META-INF/manifest.xml"):
            raise limits.encrypted()
        media_type = (
            archive.read("mimetype").strip().removesuffix(b"-template") if "mimetype" in names else b""
        )
    for folder, suffix in _SUFFIX_BY_FOLDER.items():
        if any(name.startswith(folder) for name in names):
            return suffix
    return _SUFFIX_BY_MEDIA_TYPE.get(media_type, ".epub" if "META-INF/container.xml" in names else ".zip")


def _compound_file_suffix(data: bytes) -> str:
    with suppress(*_PARSER_ERRORS), olefile.OleFileIO(io.BytesIO(data)) as file:
        if file.exists("EncryptedSummary"):
            raise limits.encrypted()
        for stream, suffix in _SUFFIX_BY_STREAM.items():
            if file.exists(stream):
                return suffix
    # Office wraps an encrypted archive in its old container.
    raise limits.encrypted() if "EncryptedPackage".encode("utf-16-le") in data else limits.damaged("office")
