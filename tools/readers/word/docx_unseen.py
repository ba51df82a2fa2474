"""Leaving out the text of a DOCX file that nobody can read: minute, or white on bare paper."""

from collections.abc import Sequence
from typing import Any

from tools.readers.word.docx_markup import DocxStyles, W, setting

_MINUTE = 2
"""A font size, in points."""
_NO_FILL = (None, "auto", "FFFFFF", "ffffff")


def hide_unreadable(document: Any, margins: Sequence[Any], styles: DocxStyles) -> None:
    """Empty the runs whose own formatting makes them unreadable."""
    # A shape or a picture that floats may lie behind any text.
    is_bare = all(
        next(root.iter(W + "background", W + "pict", "{*}anchor"), None) is None
        for root in (document, *margins)
    )
    for run in document.xpath(".//w:p//w:r[w:t][w:rPr/w:color or w:rPr/w:sz]"):
        is_white = is_bare and (setting(run, "rPr/color") or "").upper() == "FFFFFF"
        is_minute = (size := setting(run, "rPr/sz") or "").isdecimal() and 0 < float(size) / 2 <= _MINUTE
        if is_minute or (is_white and not _is_shaded(run, styles)):
            for text in run.iterchildren(W + "t"):
                text.text = " " if (text.text or "").isspace() else ""


def _is_shaded(run: Any, styles: DocxStyles) -> bool:
    """Return whether a run may have a colour behind it. In a table or a text box, any may."""
    if next(run.iterancestors(W + "tc", W + "txbxContent"), None) is not None:
        return True
    paragraph = next(run.iterancestors(W + "p"))
    return any(
        each.tag == W + "highlight" or each.get(W + "fill") not in _NO_FILL or each.get(W + "val") != "clear"
        for source in (run, paragraph, *styles.of_run(run), *styles.of_paragraph(paragraph))
        for each in source.iterfind("*/*")
        if each.tag in (W + "shd", W + "highlight")
    )
