"""Which reader a file needs. Readers are imported on use, so that each pays only for its own library."""

from importlib import import_module
from pathlib import PurePath

from tools.document import Content
from tools.readers import limits

READERS = {
    ".pdf": "pdf",
    ".docx": "word",
    **dict.fromkeys((".html", ".htm", ".xhtml"), "web_page"),
    **dict.fromkeys((".md", ".markdown", ".mdx"), "markdown"),
    ".rst": "restructured",
    **dict.fromkeys((".csv", ".tsv"), "spreadsheet"),
    **dict.fromkeys((".txt", ".text"), "plain"),
}
_MODULES = {"pdf": "pdf.reader", "word": "docx.reader"}
_OFFICE = (".doc", ".xls", ".xlsx", ".ppt", ".pptx", ".odt", ".ods", ".odp", ".rtf", ".epub", ".pages")
_MEDIA = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".tif", ".tiff", ".heic", ".mp3", ".mp4", ".wav")
_PACKED = (".zip", ".gz", ".tar", ".7z", ".rar", ".exe", ".bin")


def format_of(filename: str, data: bytes) -> str:
    """A file of an unknown kind, such as a log or source code, is taken for plain text."""
    suffix = PurePath(filename).suffix.lower()
    if not data:
        raise limits.empty()
    if data.startswith(b"%PDF-"):
        return "pdf"
    if suffix in (*_OFFICE, *_MEDIA, *_PACKED):
        raise limits.unsupported_format(f"A {suffix} file")
    if data.startswith(b"PK\x03\x04"):
        return "word"
    return READERS.get(suffix, "plain")


def read(kind: str, data: bytes) -> Content:
    """Raises `InvalidInput` or `TooLarge`, with the cause. The server calls `read_in_process` instead."""
    content: Content = import_module(f"tools.readers.{_MODULES.get(kind, kind)}").read(data)
    limits.check_text(len(content.text))
    if not content.text.strip():
        raise limits.empty()
    return content
