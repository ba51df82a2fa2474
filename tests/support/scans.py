"""Builds pictures of printed text, and files that hold them."""

import io

import pypdfium2
from PIL import Image, ImageDraw, ImageFont


def printed(*lines):
    """Return a small picture of these lines. A tab moves on to the next column."""
    picture = Image.new("RGB", (560, 60 + 26 * len(lines)), "white")
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(18)
    for row, line in enumerate(lines):
        cells = line.split("\t")
        for column, text in enumerate(cells):
            pen.text((20 + column * 540 // len(cells), 30 + 26 * row), text, "black", font)
    return picture


def saved(kind, first, *others, **options):
    """Return the bytes of a file of this kind, such as `PNG`, with a page for each picture."""
    file = io.BytesIO()
    first.save(file, kind, save_all=bool(others), append_images=others, **options)
    return file.getvalue()


def joined_pdfs(*files):
    joined, file = pypdfium2.PdfDocument.new(), io.BytesIO()
    for data in files:
        joined.import_pages(pypdfium2.PdfDocument(data))
    joined.save(file)
    return file.getvalue()
