"""What was added on top of a page: the values of form fields, typed notes, and strokes through text."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import pypdfium2.raw as pdfium

from tools.readers.headings.outline import on_one_line
from tools.readers.marks import check_box
from tools.readers.pdf.geometry import Box, middle
from tools.readers.pdf.page import Page

_HIDDEN = pdfium.FPDF_ANNOT_FLAG_HIDDEN | pdfium.FPDF_ANNOT_FLAG_NOVIEW
_CHOICES = (pdfium.FPDF_FORMFIELD_COMBOBOX, pdfium.FPDF_FORMFIELD_LISTBOX)
_BUTTONS = (pdfium.FPDF_FORMFIELD_CHECKBOX, pdfium.FPDF_FORMFIELD_RADIOBUTTON)


class Entry(NamedTuple):
    """Something that was filled in. `name` is what the form calls it."""

    text: str
    box: Box
    name: str = ""


@contextmanager
def form_of(file: Any) -> Iterator[Any]:
    """Open PDFium's view of a file's form. It also finds the fields of a file that has lost their list."""
    settings = pdfium.FPDF_FORMFILLINFO(version=2)
    form = pdfium.FPDFDOC_InitFormFillEnvironment(file.raw, settings)
    try:
        yield form
    finally:
        pdfium.FPDFDOC_ExitFormFillEnvironment(form)


class Annotations:
    """The visible annotations of one page."""

    def __init__(self, page: Page, form: Any) -> None:
        self.entries: list[Entry] = []
        self.strokes: list[Box] = []
        """Lines through text that is struck out."""
        self.scribbles: list[Box] = []
        """What was drawn by hand, such as a tick."""
        self._page, self._form, self._has_fields = page, form, False
        for index in range(pdfium.FPDFPage_GetAnnotCount(page.raw)):
            annotation = pdfium.FPDFPage_GetAnnot(page.raw, index)
            if not pdfium.FPDFAnnot_GetFlags(annotation) & _HIDDEN:
                self._add(annotation)
            pdfium.FPDFPage_CloseAnnot(annotation)
        if self._has_fields:
            pdfium.FORM_OnBeforeClosePage(page.raw, form)

    def _add(self, annotation: Any) -> None:
        kind = pdfium.FPDFAnnot_GetSubtype(annotation)
        if kind == pdfium.FPDF_ANNOT_WIDGET:
            if not self._has_fields:
                pdfium.FORM_OnAfterLoadPage(self._page.raw, self._form)
                self._has_fields = True
            name = _string(pdfium.FPDFAnnot_GetFormFieldAlternateName, self._form, annotation)
            name = name or _string(pdfium.FPDFAnnot_GetFormFieldName, self._form, annotation)
            self.entries.append(Entry(self._value(annotation), self._box(annotation), name))
        elif kind == pdfium.FPDF_ANNOT_FREETEXT:
            note = _string(pdfium.FPDFAnnot_GetStringValue, annotation, b"Contents")
            self.entries.append(Entry(note, self._box(annotation)))
        elif kind == pdfium.FPDF_ANNOT_STRIKEOUT:
            boxes = list(self._marked_boxes(annotation)) or [self._box(annotation)]
            self.strokes += [Box(box.left, middle(box), box.right, middle(box)) for box in boxes]
        elif kind in (pdfium.FPDF_ANNOT_INK, pdfium.FPDF_ANNOT_STAMP):
            self.scribbles.append(self._box(annotation))

    def _value(self, field: Any) -> str:
        form = self._form
        kind = pdfium.FPDFAnnot_GetFormFieldType(form, field)
        if kind in _BUTTONS:
            shown = _string(pdfium.FPDFAnnot_GetStringValue, field, b"AS")
            value = _string(pdfium.FPDFAnnot_GetFormFieldValue, form, field)
            # Some programs set a field's value and leave its look as it was.
            is_set = value != "Off" and value == _string(
                pdfium.FPDFAnnot_GetFormFieldExportValue, form, field
            )
            return check_box(shown not in ("", "Off") or is_set)
        if kind in _CHOICES:
            options = range(pdfium.FPDFAnnot_GetOptionCount(form, field))
            chosen = [at for at in options if pdfium.FPDFAnnot_IsOptionSelected(form, field, at)]
            if chosen:
                return ", ".join(_string(pdfium.FPDFAnnot_GetOptionLabel, form, field, at) for at in chosen)
        elif kind != pdfium.FPDF_FORMFIELD_TEXTFIELD:
            return ""
        if pdfium.FPDFAnnot_GetFormFieldFlags(form, field) & pdfium.FPDF_FORMFLAG_TEXT_PASSWORD:
            return ""
        return _string(pdfium.FPDFAnnot_GetFormFieldValue, form, field)

    def _box(self, annotation: Any) -> Box:
        pdfium.FPDFAnnot_GetRect(annotation, box := pdfium.FS_RECTF())
        return self._around((box.left, box.right), (box.top, box.bottom))

    def _marked_boxes(self, annotation: Any) -> Iterator[Box]:
        for index in range(pdfium.FPDFAnnot_CountAttachmentPoints(annotation)):
            pdfium.FPDFAnnot_GetAttachmentPoints(annotation, index, quad := pdfium.FS_QUADPOINTSF())
            yield self._around((quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4))

    def _around(self, xs: tuple[float, ...], ys: tuple[float, ...]) -> Box:
        return self._page.upright(min(xs), min(ys), max(xs), max(ys))


def _string(getter: Callable[..., int], *arguments: Any) -> str:
    """Call one of PDFium's getters of text, first for the length and then for the text."""
    size = getter(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size + 2)
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(pdfium.FPDF_WCHAR)), size)
    return on_one_line(buffer.raw[:size].decode("utf-16-le", "replace").replace("\0", ""))
