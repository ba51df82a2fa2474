"""Reading a document's scanned pages one at a time, and saying which were read so."""

import re
from collections.abc import Callable, Mapping, Sequence

from PIL import Image

from memory.errors import InvalidInput
from tools.readers import progress
from tools.readers.ocr.ink import is_blank
from tools.readers.ocr.layout import layout_of_scan
from tools.readers.pdf.furniture import remove_furniture
from tools.readers.pdf.layout import Layout, body_size_of

MAX_PAGES = 500
"""Further scanned pages stay unread."""
_VIETNAMESE = re.compile("[ơưƠƯ]")
"""Letters that no other language has."""
_ILLEGIBLE = (
    "OCR found no text that it can read. It needs a sharp picture of print in the Latin alphabet, "
    "Chinese or Japanese."
)


def read_pages(pages: list[Layout], wanted: Sequence[int], draw: Callable[[int], Image.Image]) -> set[int]:
    """Replace the pages with the indexes `wanted` by what OCR reads on them. Return those that stay unread.

    `draw` makes a page's RGB picture. Raises `InvalidInput` if that leaves the document without any text.
    """
    unread, tried = set(wanted[MAX_PAGES:]), wanted[:MAX_PAGES]
    read: dict[int, Layout] = {}
    for done, index in enumerate(tried):
        progress.report(done, len(tried))
        if is_blank(picture := draw(index)):
            continue
        if (page := layout_of_scan(picture)).lines:
            pages[index] = read[index] = page
        else:
            unread.add(index)
    if unread and not any(page.lines for index, page in enumerate(pages) if index not in unread):
        raise InvalidInput(_ILLEGIBLE, code="scanned_document")
    if read:
        progress.report(len(tried), len(tried))
        body = body_size_of(read.values())
        remove_furniture(list(read.values()), body)
        _add_notices(read, len(pages))
    return unread


def _add_notices(read: Mapping[int, Layout], page_count: int) -> None:
    """Say after each run of recognised pages where its text came from."""
    firsts = [index + 1 for index in read if index - 1 not in read]
    lasts = [index + 1 for index in read if index + 1 not in read]
    for first, last in zip(firsts, lasts, strict=True):
        pages = f"Page {first} was" if first == last else f"Pages {first} to {last} were"
        subject = "This text was" if len(read) == page_count else pages
        text = " ".join(line.text for index in range(first - 1, last) for line in read[index].lines)
        read[last - 1].asides.append(f"[{subject} read by OCR, {_caution(text)}.]")


def _caution(text: str) -> str:
    """Say how far a recognised text can be trusted. The model lacks most of Vietnamese's marked vowels."""
    if len(_VIETNAMESE.findall(text)) > max(len(text) / 500, 1):
        return "which leaves out many Vietnamese vowels, so words are incomplete and must not be quoted"
    return "so some characters may be wrong"
