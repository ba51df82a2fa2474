"""The PPTX reader. Each slide is a page under its title, and ends with the speaker's notes."""

import io
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from lxml import etree
from pptx.enum.shapes import PP_PLACEHOLDER
from pptx.exc import PythonPptxError
from pptx.package import Package

from tools.document import Content
from tools.readers import limits
from tools.readers.body.content import content_of, one_line_text
from tools.readers.body.parts import Part
from tools.readers.containers import open_archive, refusing_damage
from tools.readers.joining import Titled, joined
from tools.readers.slides.charts import chart_parts
from tools.readers.slides.order import PlacedParts, in_reading_order
from tools.readers.slides.text import paragraphs, plain_paragraph, table

_TITLES = (PP_PLACEHOLDER.TITLE, PP_PLACEHOLDER.CENTER_TITLE, PP_PLACEHOLDER.VERTICAL_TITLE)
_LISTS = (PP_PLACEHOLDER.BODY, PP_PLACEHOLDER.OBJECT)
_FURNITURE = (PP_PLACEHOLDER.SLIDE_NUMBER, PP_PLACEHOLDER.DATE, PP_PLACEHOLDER.FOOTER)
_RELATION = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"


def read(data: bytes) -> Content:
    with refusing_damage("PPTX", PythonPptxError, AttributeError), open_archive(data):
        # Unlike `pptx.Presentation`, this also opens slide shows and templates.
        package: Any = Package.open(io.BytesIO(data))
        deck = package.main_document_part.presentation
        slides = [_Slide(slide, deck.slide_width, deck.slide_height) for slide in deck.slides]
    limits.check_pages(len(slides))
    pictures = [number for number, slide in enumerate(slides, 1) if slide.is_picture]
    if not any(slide.title or slide.text for slide in slides):
        raise limits.empty()
    content = joined((slide.titled(number) for number, slide in enumerate(slides, 1)), as_pages=True)
    return replace(content, unread_pages=pictures)


class _Slide:
    """One slide's title and text."""

    def __init__(self, slide: Any, width: int | None, height: int | None) -> None:
        self._slide = slide
        _choose_alternatives(slide.element)
        title = next((shape for shape in slide.shapes if _role(shape) in _TITLES), None)
        self.title = "" if title is None else one_line_text(paragraphs(title.element))
        parts = self._parts_in(
            shape for shape in slide.shapes if shape != title and not _is_off_slide(shape, width, height)
        )
        notes = slide.notes_slide.notes_placeholder if slide.has_notes_slide else None
        if notes is not None and one_line_text(spoken := list(paragraphs(notes.element))):
            parts += [plain_paragraph("Speaker notes:"), *spoken]
        self.text = content_of(parts).text
        self.is_picture = not (self.title or self.text) and slide.element.find(".//{*}pic") is not None

    def titled(self, number: int) -> Titled:
        is_hidden = self._slide.element.get("show") in ("0", "false")
        title = (self.title or f"Slide {number}") + " (hidden slide)" * is_hidden
        return Titled(title, Content(limits.UNREAD_PAGE if self.is_picture else self.text))

    def _parts_in(self, shapes: Iterable[Any]) -> list[Part]:
        placed = []
        for shape in shapes:
            is_shown = _role(shape) not in _FURNITURE and not _is_hidden(shape)
            if is_shown and one_line_text(parts := list(self._parts_of(shape))):
                left, top = shape.left or 0, shape.top or 0
                right, bottom = left + (shape.width or 0), top + (shape.height or 0)
                placed.append(PlacedParts(parts, (left, right), (top, bottom)))
        return [part for each in in_reading_order(placed) for part in each.parts]

    def _parts_of(self, shape: Any) -> Iterator[Part]:
        element, kind = shape.element, etree.QName(shape.element).localname
        if kind == "grpSp":
            yield from self._parts_in(shape.shapes)
        elif kind == "pic":
            description = element.find("*/{*}cNvPr").get("descr", "")
            if " " in description.strip():  # One word is the name of the picture's file.
                yield plain_paragraph(f"[Picture: {description}]")
        elif (grid := element.find(".//{*}tbl")) is not None:
            yield table(grid)
        elif (chart := element.find(".//{*}chart")) is not None:
            yield from chart_parts(self._related(chart, "id"))
        elif (diagram := element.find(".//{*}relIds")) is not None:
            yield from paragraphs(self._related(diagram, "dm"), is_list=True)
        else:
            yield from paragraphs(element, is_list=_role(shape) in _LISTS)

    def _related(self, element: Any, attribute: str) -> Any:
        """Return the XML of the part that an attribute of `element` refers to."""
        part = self._slide.part.related_part(element.get(_RELATION + attribute))
        return etree.fromstring(part.blob, etree.XMLParser(resolve_entities=False))


def _role(shape: Any) -> PP_PLACEHOLDER | None:
    return shape.placeholder_format.type if shape.is_placeholder else None


def _is_off_slide(shape: Any, width: int | None, height: int | None) -> bool:
    return any(
        whole and length and start is not None and not -length < start < whole
        for start, length, whole in ((shape.left, shape.width, width), (shape.top, shape.height, height))
    )


def _is_hidden(shape: Any) -> bool:
    return any(each.get("hidden") in ("1", "true") for each in shape.element.iterfind("*/{*}cNvPr"))


def _choose_alternatives(slide: Any) -> None:
    """Where a shape is stored twice, keep the real one, and not its picture for old programs."""
    etree.strip_elements(slide, "{*}Fallback", with_tail=False)
    etree.strip_tags(slide, "{*}AlternateContent", "{*}Choice")
