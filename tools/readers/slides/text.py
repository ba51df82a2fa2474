"""The paragraphs and tables in a slide's shapes."""

from collections.abc import Iterator
from typing import Any

from lxml import etree

from tools.readers.body.equations import from_omml
from tools.readers.body.grid import SpanningCell, placed
from tools.readers.body.numbering import ListLevel, NumberedList
from tools.readers.body.parts import Font, Paragraph, Run, Table, inset, whole_number
from tools.readers.symbol_fonts import as_shown

_A = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
_ON = ("1", "true")
_NUMBER_STYLES = {
    "alphaLc": "lowerLetter",
    "alphaUc": "upperLetter",
    "romanLc": "lowerRoman",
    "romanUc": "upperRoman",
}
_PRIVATE_USE = range(0xF000, 0xF100)


def plain_paragraph(text: str) -> Paragraph:
    return Paragraph([Run(text)])


def paragraphs(shape: Any, *, is_list: bool = False) -> Iterator[Paragraph]:
    """Yield the paragraphs in a shape. In a list, each has a bullet unless it says otherwise."""
    sources = [(each, list(_runs(each))) for each in shape.iter(_A + "p")]
    sources = [(each, runs) for each, runs in sources if any(run.text.strip() for run in runs)]
    numbers = NumberedList({})
    for index, (source, runs) in enumerate(sources):
        depth = max(whole_number(_setting(source, "pPr", "lvl")), 0)
        level = _list_level(source, depth, is_list=is_list and len(sources) > 1)
        if numbers.levels.get(depth) != level:
            numbers.levels[depth] = level
            numbers.counts.pop(depth, None)
        yield Paragraph(runs, numbers.next_label(depth), is_tight=index > 0)


def table(element: Any) -> Table:
    def cells(row: Any) -> Iterator[SpanningCell]:
        for cell in row.iterchildren(_A + "tc"):
            if cell.get("hMerge") not in _ON and cell.get("vMerge") not in _ON:
                spans = (whole_number(cell.get(name), 1) for name in ("gridSpan", "rowSpan"))
                yield SpanningCell(list(paragraphs(cell)), *spans)

    return placed((list(cells(row)), False) for row in element.iterchildren(_A + "tr"))


def _runs(paragraph: Any) -> Iterator[Run]:
    for child in paragraph.iterchildren("{*}r", "{*}fld", "{*}br", "{*}m"):
        kind = etree.QName(child).localname
        if kind == "m":
            yield inset(" ".join(map(from_omml, child)), Font())
        elif kind == "br":
            yield Run("\n")
        else:
            text = child.findtext(_A + "t") or ""
            font = Font(
                _setting(child, "rPr/latin", "typeface"),
                is_struck=_setting(child, "rPr", "strike") in ("sngStrike", "dblStrike"),
                script=_sign(_setting(child, "rPr", "baseline")),
            )
            # A run has a second font for the signs that were picked from a symbol font.
            symbols = _setting(child, "rPr/sym", "typeface")
            yield Run(
                "".join(as_shown(each, symbols) if ord(each) in _PRIVATE_USE else each for each in text), font
            )


def _list_level(paragraph: Any, depth: int, *, is_list: bool) -> ListLevel:
    """Return how a paragraph is labelled. A scheme of numbers has a name such as `alphaLcParenR`."""
    if scheme := _setting(paragraph, "pPr/buAutoNum", "type"):
        pattern = "({})" if scheme.endswith("ParenBoth") else "{})" if scheme.endswith("ParenR") else "{}."
        start = whole_number(_setting(paragraph, "pPr/buAutoNum", "startAt"), 1)
        return ListLevel(_NUMBER_STYLES.get(scheme[:7], "decimal"), pattern.format(f"%{depth + 1}"), start)
    sign = as_shown(_setting(paragraph, "pPr/buChar", "char"), _setting(paragraph, "pPr/buFont", "typeface"))
    has_bullet = sign or (is_list and paragraph.find("{*}pPr/{*}buNone") is None)
    return ListLevel("bullet", sign) if has_bullet else ListLevel()


def _sign(percentage: str) -> int:
    value = float(percentage.rstrip("%") or 0)
    return (value > 0) - (value < 0)


def _setting(element: Any, path: str, attribute: str) -> str:
    found = element.find("/".join(_A + step for step in path.split("/")))
    return "" if found is None else str(found.get(attribute, ""))
