"""Builds PDF and DOCX files for tests."""

import io
from dataclasses import dataclass, field

import docx

from tools.readers.formats import read

PROSE = "Orders leave the warehouse within two days, and a refund is paid to the card that was used."
_FONTS = ("Helvetica", "Helvetica-Bold", "Symbol", "ZapfDingbats")
_OTHER_LETTERS = "".join(map(chr, [*range(0x5D0, 0x5EB), *range(0x621, 0x64B), 0xFB01, 0xFB03]))
_PICTURE = "q 500 0 0 700 50 50 cm BI /W 1 /H 1 /BPC 8 /CS /G /F /AHx ID 80> EI Q"


@dataclass
class PdfPage:
    """A letter-sized page. `y` counts down from its top."""

    drawing: list[str] = field(default_factory=list)
    y: float = 110
    is_turned: bool = False
    annotations: list[str] = field(default_factory=list)
    part: str = ""
    """The drawing of a reusable part, which `/Part Do` shows."""

    def put(self, text, x, y, size=10, bold=False, font=None):
        """Draw one line of text at a position, in Helvetica or in one of `_FONTS`."""
        escaped = text.replace("\\", "\\\\").replace("(", "\\(").replace(")", "\\)")
        self.drawing.append(f"BT /{font or _FONTS[bold]} {size} Tf {x} {792 - y} Td ({escaped}) Tj ET")
        return self

    def put_as_seen(self, text, x, y):
        """Draw text of any script from left to right, with every character 5 points wide."""
        self.drawing.append(f"BT /Any 10 Tf {x} {792 - y} Td <{bytes(map(_any_code, text)).hex()}> Tj ET")
        return self

    def draw(self, *operators):
        """Add PDF's own operators, in which heights count up from the foot of the page."""
        self.drawing += operators
        return self

    def annotate(self, entries, x, y, width=150, height=14):
        """Add an annotation, such as a field, with its lower left corner at a position."""
        self.annotations.append(
            f"<</Type/Annot/F 4/Rect[{x} {792 - y} {x + width} {792 - y + height}]{entries}>>"
        )
        return self

    def add(self, *lines, size=10, bold=False):
        """Add a paragraph below the last one."""
        for line in lines:
            self.y += size * 1.2
            self.put(line, 72, self.y, size, bold)
        self.y += 10
        return self

    def grid(self, xs, ys):
        """Draw a table's rules at these positions."""
        self.drawing += [f"{x} {792 - ys[0]} m {x} {792 - ys[-1]} l S" for x in xs]
        self.drawing += [f"{xs[0]} {792 - y} m {xs[-1]} {792 - y} l S" for y in ys]
        return self

    def picture(self):
        self.drawing.append(_PICTURE)
        return self


def _any_code(character):
    return ord(character) if character.isascii() else 128 + _OTHER_LETTERS.index(character)


def _stream(text, entries=""):
    return f"<<{entries}/Length {len(text)}>>\nstream\n{text}\nendstream"


def pdf(*pages, bookmarks=(), locked=False):
    """Return the bytes of a PDF of these pages. A bookmark is `(title, page index, [bookmarks below it])`."""
    objects = ["", "", ""]

    def add(body):
        objects.append(body)
        return f"{len(objects)} 0 R"

    def entries(siblings):
        first = len(objects) + 1
        objects.extend([""] * len(siblings))
        for number, (title, page, below) in enumerate(siblings, first):
            after = f"/Next {number + 1} 0 R" if number + 1 < first + len(siblings) else ""
            objects[number - 1] = f"<</Title({title})/Dest[{kids[page]}/Fit]{after}{entries(below)}>>"
        return f"/First {first} 0 R" if siblings else ""

    fonts = "".join(
        f"/{name} "
        + add(f"<</Type/Font/Subtype/Type1/BaseFont/{name}{'/Encoding/WinAnsiEncoding' * (at < 2)}>>")
        for at, name in enumerate(_FONTS)
    )
    letters = "".join(f"<{_any_code(letter):x}> <{ord(letter):04x}>\n" for letter in _OTHER_LETTERS)
    meanings = add(_stream(f"{len(_OTHER_LETTERS)} beginbfchar\n{letters}endbfchar"))
    names = f"/Encoding<</BaseEncoding/WinAnsiEncoding/Differences[128{'/x' * 128}]>>"
    widths = f"/FirstChar 0/LastChar 255/Widths[{'500 ' * 256}]"
    fonts += "/Any " + add(f"<</Type/Font/Subtype/Type1/BaseFont/Any{names}{widths}/ToUnicode {meanings}>>")
    resources = f"/Font<<{fonts}>>/ExtGState<</Faint<</ca 0.2>>/Multiply<</BM/Multiply>>>>"
    kids = []
    for page in pages:
        stream = "\n".join(["0 1 -1 0 792 0 cm"] * page.is_turned + page.drawing)
        content = add(_stream(stream))
        part = add(
            _stream(
                page.part,
                f"/Subtype/Form/BBox[0 0 612 792]/Group<</S/Transparency>>/Resources<<{resources}>>",
            )
        )
        own = f"/Resources<<{resources}/XObject<</Part {part}>>>>"
        own += f"/Annots[{' '.join(map(add, page.annotations))}]"
        box = "/MediaBox[0 0 792 612]/Rotate 90" if page.is_turned else "/MediaBox[0 0 612 792]"
        kids.append(add(f"<</Type/Page/Parent 2 0 R{box}{own}/Contents {content}>>"))
    objects[0] = "<</Type/Catalog/Pages 2 0 R/Outlines 3 0 R>>"
    objects[1] = f"<</Type/Pages/Count {len(kids)}/Kids[{' '.join(kids)}]>>"
    objects[2] = f"<</Type/Outlines{entries(bookmarks)}>>"
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O({'o' * 32})/U({'u' * 32})>>/ID[(a)(a)]" * locked

    file, table = bytearray(b"%PDF-1.4\n"), "0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += f"{len(file):010} 00000 n \n"
        file += f"{number} 0 obj\n{body}\nendobj\n".encode("cp1252")
    size = len(objects) + 1
    end = f"xref\n0 {size}\n{table}trailer\n<</Size {size}/Root 1 0 R{lock}>>\nstartxref\n{len(file)}\n%%EOF"
    return bytes(file) + end.encode()


def word_file(fill):
    """Return the bytes of a DOCX file, which `fill` writes through the python-docx document it is given."""
    document, file = docx.Document(), io.BytesIO()
    fill(document)
    document.save(file)
    return file.getvalue()


def outline_of(content):
    return [(section.level, section.title) for section in content.outline]


def pdf_text(*pages):
    """Return the text that the PDF reader finds on these pages."""
    return read("pdf", pdf(*pages)).text
