"""The file formats, and the reader for each.

A reader is imported on use, so that a reader process loads only the library that its file needs.
"""

from importlib import import_module
from pathlib import PurePath
from typing import NamedTuple

from tools.document import Content
from tools.readers import limits


class _Reader(NamedTuple):
    module: str
    suffixes: tuple[str, ...]


# A format's name is hashed into each document's version, so renaming one would have its files read anew.
_FORMATS = {
    "pdf": _Reader("tools.readers.pdf.reader", (".pdf",)),
    "word": _Reader("tools.readers.docx.reader", (".docx",)),
    "web_page": _Reader("tools.readers.web_page", (".html", ".htm", ".xhtml")),
    "markdown": _Reader("tools.readers.markdown", (".md", ".markdown", ".mdx")),
    "restructured": _Reader("tools.readers.restructured", (".rst",)),
    "spreadsheet": _Reader("tools.readers.spreadsheet", (".csv", ".tsv")),
    "plain": _Reader("tools.readers.plain", (".txt", ".text")),
}
FORMAT_BY_SUFFIX = {suffix: name for name, reader in _FORMATS.items() for suffix in reader.suffixes}
"""The name of the format that each file suffix stands for."""
_OFFICE = (".doc", ".xls", ".xlsx", ".ppt", ".pptx", ".odt", ".ods", ".odp", ".rtf", ".epub", ".pages")
_MEDIA = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".tif", ".tiff", ".heic", ".mp3", ".mp4", ".wav")
_ARCHIVES_AND_PROGRAMS = (".zip", ".gz", ".tar", ".7z", ".rar", ".exe", ".bin")


def format_of(filename: str, data: bytes) -> str:
    """Return the name of a file's format, or raise `InvalidInput` if it is empty or unsupported.

    A file of an unknown kind, such as a log or source code, is taken for plain text.
    """
    suffix = PurePath(filename).suffix.lower()
    if not data:
        raise limits.empty()
    if data.startswith(b"%PDF-"):
        return "pdf"
    if suffix in (*_OFFICE, *_MEDIA, *_ARCHIVES_AND_PROGRAMS):
        raise limits.unsupported_format(f"A {suffix} file")
    if data.startswith(b"PK\x03\x04"):
        return "word"
    return FORMAT_BY_SUFFIX.get(suffix, "plain")


def module_of(kind: str) -> str:
    """Return the name of the module that reads a format."""
    return _FORMATS[kind].module


def read(kind: str, data: bytes) -> Content:
    """Read a file of the format `kind` in this process. The server calls `read_in_process` instead.

    Raises `InvalidInput` or `TooLarge`, with the cause.
    """
    content: Content = import_module(_FORMATS[kind].module).read(data)
    limits.check_text(len(content.text))
    if not content.text.strip():
        raise limits.empty()
    return content
