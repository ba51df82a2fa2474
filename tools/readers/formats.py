"""The file formats, and the reader for each.

A reader is imported on use, so that a reader process loads only the library that its file needs.
"""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple

from memory.errors import InvalidInput
from tools.readers import limits
from tools.readers.ocr.extra import has_ocr, needs_ocr

if TYPE_CHECKING:  # The command line lists the formats in its help, and must start quickly.
    from tools.document import Content


class _Reader(NamedTuple):
    module: str
    suffixes: tuple[str, ...]


# A format's name is hashed into each document's version, so renaming one would have its files read anew.
_FORMATS = {
    "pdf": _Reader("tools.readers.pdf.reader", (".pdf",)),
    "word": _Reader("tools.readers.word.docx", (".docx",)),
    "doc": _Reader("tools.readers.word.doc", (".doc",)),
    "odt": _Reader("tools.readers.word.odt", (".odt",)),
    "rtf": _Reader("tools.readers.word.rtf", (".rtf",)),
    "epub": _Reader("tools.readers.epub", (".epub",)),
    "web_page": _Reader("tools.readers.web_page", (".html", ".htm", ".xhtml")),
    "markdown": _Reader("tools.readers.markdown", (".md", ".markdown", ".mdx")),
    "restructured": _Reader("tools.readers.restructured", (".rst",)),
    "spreadsheet": _Reader("tools.readers.spreadsheet", (".csv", ".tsv")),
    "plain": _Reader("tools.readers.plain", (".txt", ".text", ".log")),
    "xlsx": _Reader("tools.readers.workbook.xlsx", (".xlsx", ".xlsm", ".xltx")),
    "xls": _Reader("tools.readers.workbook.xls", (".xls",)),
    "ods": _Reader("tools.readers.workbook.ods", (".ods",)),
    "pptx": _Reader("tools.readers.slides.reader", (".pptx", ".pptm", ".ppsx", ".potx")),
    "eml": _Reader("tools.readers.mail.eml", (".eml", ".mbox")),
    "msg": _Reader("tools.readers.mail.msg", (".msg",)),
    "picture": _Reader(
        "tools.readers.ocr.picture",
        (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".heic", ".gif", ".bmp"),
    ),
}
FORMAT_BY_SUFFIX = {suffix: name for name, reader in _FORMATS.items() for suffix in reader.suffixes}
"""The name of the format that each file suffix stands for."""
FORMAT_NAMES = ", ".join(
    "or a scan or photo if OCR is installed" if name == "picture" else reader.suffixes[0][1:].upper()
    for name, reader in _FORMATS.items()
)
"""The formats as they are listed for people."""

_CONTAINER_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_SUFFIX_BY_SIGNATURE = {
    rb"%PDF-": ".pdf",
    rb"\{\\rtf": ".rtf",
    rb"\x89PNG\r\n": ".png",
    rb"\xff\xd8\xff": ".jpg",
    rb"II\*\x00|MM\x00\*": ".tiff",
    rb"(?s)RIFF....WEBP": ".webp",
    rb"GIF8[79]a": ".gif",
    rb"(?s)....ftyphei[cx]": ".heic",
}
# Programs export text and web pages under these suffixes, because Office opens them.
_TEXT_SUFFIX_BY_OFFICE_SUFFIX = {".xls": ".csv", ".doc": ".txt"}
_MAIL_HEADERS = re.compile(rb"(?:From .*+\n)?(?:(?:[\w-]++:|[ \t]).*+\n)*?MIME-Version:", re.IGNORECASE)
_MAIL_ENCODING = re.compile(rb"\nContent-Transfer-Encoding: *(?:base64|quoted-printable)", re.IGNORECASE)
_HEAD_BYTES = 2**15
_BINARY_SUFFIXES = (
    *(".xlsb", ".ppt", ".odp", ".pages", ".numbers"),
    *(".avif", ".mp3", ".mp4", ".wav"),
    *(".zip", ".gz", ".tar", ".7z", ".rar", ".exe", ".bin"),
)


@contextmanager
def _listing_formats() -> Iterator[None]:
    """Add the formats that can be read to the refusal of one that cannot."""
    try:
        yield
    except InvalidInput as error:
        if error.code != "unsupported_format":
            raise
        raise InvalidInput(f"{error.message} Upload one of {FORMAT_NAMES}.", code=error.code) from None


def readable_suffixes() -> list[str]:
    """Return the suffixes of the formats that this installation can read."""
    return [suffix for suffix, name in FORMAT_BY_SUFFIX.items() if name != "picture" or has_ocr()]


def format_of(filename: str, data: bytes) -> str:
    """Return the name of a file's format, or raise `InvalidInput` if it is empty or unsupported.

    Only the name and the first bytes are looked at, so the server can call this. A file of an unknown
    kind, such as source code, is taken for plain text.
    """
    if not data:
        raise limits.empty()
    suffix = _likely_suffix(PurePath(filename).suffix.lower(), data[:_HEAD_BYTES])
    if FORMAT_BY_SUFFIX.get(suffix) == "picture" and not has_ocr():
        raise needs_ocr("The file is a picture.", "unsupported_format")
    if suffix in FORMAT_BY_SUFFIX:
        return FORMAT_BY_SUFFIX[suffix]
    if suffix in _BINARY_SUFFIXES:
        with _listing_formats():
            raise limits.unsupported_format(f"A {suffix} file")
    return "word" if data.startswith(_CONTAINER_SIGNATURES) else "plain"


def module_of(kind: str) -> str:
    """Return the name of the module that reads a format."""
    return _FORMATS[kind].module


@_listing_formats()
def read(kind: str, data: bytes) -> "Content":
    """Read a file of the format `kind` in this process. The server calls `read_in_process` instead.

    An office file is read as what it holds, whatever its name said. Raises `InvalidInput` or `TooLarge`,
    with the cause.
    """
    if data.startswith(_CONTAINER_SIGNATURES):
        from tools.readers.containers import true_suffix

        if (suffix := true_suffix(data)) not in FORMAT_BY_SUFFIX:
            raise limits.unsupported_format(f"A {suffix} file")
        kind = FORMAT_BY_SUFFIX[suffix]
    content: Content = import_module(_FORMATS[kind].module).read(data)
    limits.check_text(len(content.text))
    if not content.text.strip():
        raise limits.empty()
    return content


def _likely_suffix(named: str, head: bytes) -> str:
    """Return the suffix that a file's first bytes call for, or else the one in its name."""
    for signature, suffix in _SUFFIX_BY_SIGNATURE.items():
        if re.match(signature, head):
            return suffix
    if FORMAT_BY_SUFFIX.get(named) == "picture" and head.startswith(_CONTAINER_SIGNATURES):
        return ""
    is_text = b"\0" not in head or head.startswith(codecs.BOM_UTF16_LE)
    is_export = (
        is_text and named in _TEXT_SUFFIX_BY_OFFICE_SUFFIX and not head.startswith(_CONTAINER_SIGNATURES)
    )
    is_encoded_text = named == ".txt" and _MAIL_ENCODING.search(head)
    if (is_export or is_encoded_text or named not in FORMAT_BY_SUFFIX) and _MAIL_HEADERS.match(head):
        return ".eml"
    if is_export:
        is_markup = head.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<")
        return ".html" if is_markup else _TEXT_SUFFIX_BY_OFFICE_SUFFIX[named]
    return named
