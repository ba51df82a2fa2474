"""The limits on a file's size and reading time, and the errors with which readers refuse a file."""

from memory.errors import InvalidInput, ThreadkeepError, TooLarge

UPLOAD_BYTES = 64 * 2**20
EXPANDED_BYTES = 256 * 2**20
PAGES = 5000
TEXT_CHARS = 20_000_000
SECONDS = 120
MEMORY_BYTES = 2 * 2**30

UNREAD_PAGE = "[This page is an image without text.]"
"""What stands for such a page, so that whoever reads the text can tell that something is missing."""


def check_upload(size: int) -> None:
    if size > UPLOAD_BYTES:
        raise TooLarge(f"A file may be at most {UPLOAD_BYTES // 2**20} MB.")


def check_pages(count: int) -> None:
    if count > PAGES:
        raise TooLarge(f"A document may have at most {PAGES:,} pages. Split the file.")


def check_text(length: int) -> None:
    if length > TEXT_CHARS:
        raise TooLarge(f"A document may hold at most {TEXT_CHARS:,} characters. Split the file.")


def damaged(kind: str) -> InvalidInput:
    return InvalidInput(f"The file is damaged, or is not a complete {kind} file.", code="damaged_document")


def encrypted() -> InvalidInput:
    return InvalidInput("The file is encrypted. Upload a copy without a password.", code="encrypted_document")


def empty() -> InvalidInput:
    return InvalidInput("The file is empty: it holds no text.", code="empty_document")


def unsupported_format(what: str) -> InvalidInput:
    return InvalidInput(f"{what} is not supported.", code="unsupported_format")


def refusal(message: str, code: str | None) -> ThreadkeepError:
    """Rebuild a reader's error from its message and code, after it has crossed a pipe or been stored."""
    return TooLarge(message) if code == TooLarge.code else InvalidInput(message, code=code)
