"""Real OCR. `.ci/run` runs these tests in an environment that has the extra."""

import io
import random
from email.message import EmailMessage

import pytest
from PIL import ExifTags, Image

from memory.errors import ThreadkeepError
from tests.support.files import PROSE, PdfPage, pdf
from tests.support.scans import joined_pdfs, printed, saved
from tools.readers import limits
from tools.readers.formats import format_of, read
from tools.readers.ocr import pages, recognition
from tools.readers.ocr.extra import has_ocr
from tools.readers.pdf.geometry import Box
from tools.readers.pdf.layout import Layout
from tools.readers.pdf.lines import Line
from tools.readers.process import draw_in_process, read_in_process

pytestmark = pytest.mark.skipif(not has_ocr(), reason="the extra ocr is not installed")

RENT = "The rent of 1,250.00 is due on 5 May 2027."
NOTICE = "[This text was read by OCR, so some characters may be wrong.]"
BLANK = Image.new("RGB", (200, 200), "white")
NOISE = Image.frombytes("L", (20, 20), random.Random(1).randbytes(400)).resize((200, 200))


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(recognition, "PIXELS", 300_000)


def content_of(filename, data):
    return read(format_of(filename, data), data)


async def test_only_the_scanned_pages_of_a_pdf_are_recognised_and_each_is_reported():
    data = joined_pdfs(pdf(PdfPage().add(PROSE)), saved("PDF", printed(RENT), BLANK))
    reports = []

    async def record(done, total):
        reports.append((done, total))

    content = await read_in_process("lease.pdf", data, record)
    assert content.text == f"{PROSE}\n\n{RENT}\n\n[Page 2 was read by OCR, so some characters may be wrong.]"
    assert content.page_at(content.text.index(RENT)) == 2
    assert content.unread_pages == []
    assert reports == [(0, 2), (1, 2), (2, 2)]


@pytest.mark.parametrize("degrees", [0, 4, 90, 180, 270])
def test_a_photo_is_read_whichever_way_up_it_is(degrees):
    photo = printed(RENT, "Pay it to the landlord.").rotate(degrees, Image.BICUBIC, True, fillcolor="grey")
    text = content_of("photo", saved("JPEG", photo)).text
    assert text.split() == f"{RENT} Pay it to the landlord. {NOTICE}".split()


def test_a_photo_is_shown_as_its_camera_says():
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 2
    mirrored = printed(RENT).transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    assert content_of("a.jpg", saved("JPEG", mirrored, exif=exif)).text == f"{RENT}\n\n{NOTICE}"


def test_ink_on_a_transparent_ground_is_read():
    ink = Image.new("RGBA", printed(RENT).size)
    ink.putalpha(printed(RENT).convert("L").point(lambda grey: 255 - grey))
    assert RENT in content_of("a.png", saved("PNG", ink)).text


def test_a_scanned_table_keeps_its_cells():
    table = printed("Item\tCount\tPrice", "Nuts\t12\t4.50", "Figs\t\t7.25", "Tea\t30\t1.10")
    text = content_of("a.png", saved("PNG", table)).text
    assert "Item | Count | Price\nNuts | 12 | 4.50\nFigs |  | 7.25\nTea | 30 | 1.10" in text


def test_a_page_photographed_at_an_angle_is_read_column_by_column():
    left = [f"on day {day} of May we sent nuts" for day in range(11, 19)]
    right = [f"in week {week} they sold no figs" for week in range(21, 29)]
    page = printed(*map("\t".join, zip(left, right, strict=True)))
    corners = (-50, -30, -10, page.height + 10, page.width + 10, page.height + 30, page.width + 50, -10)
    photo = page.transform((900, 450), Image.QUAD, corners, Image.BICUBIC, fillcolor="grey")
    assert content_of("a.jpg", saved("JPEG", photo)).text.split() == " ".join([*left, *right, NOTICE]).split()


def test_pages_that_are_illegible_or_past_the_limit_are_marked_as_unread(monkeypatch):
    monkeypatch.setattr(pages, "MAX_PAGES", 2)
    content = content_of("fax.tif", saved("TIFF", NOISE, printed(RENT), printed("Too far.")))
    assert content.unread_pages == [1, 3]
    assert content.text.count(limits.UNREAD_PAGE) == 2
    assert content.page_at(content.text.index(RENT)) == 2


def test_a_scan_attached_to_a_mail_is_read():
    mail = EmailMessage()
    mail.set_content("See the scan.")
    mail.add_attachment(saved("PNG", printed(RENT)), "image", "png", filename="scan.png")
    assert f"Attachment: scan.png\n\n{RENT}" in content_of("a.eml", bytes(mail)).text


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (saved("PNG", NOISE), "scanned_document"),
        (saved("PNG", BLANK), "empty_document"),
        (saved("PNG", printed(RENT))[:900], "damaged_document"),
        (b"plain words", "damaged_document"),
        (saved("PNG", Image.new("1", (9000, 9000))), "too_large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_picture_names_the_cause(data, code):
    with pytest.raises(ThreadkeepError) as refusal:
        content_of("a.png", data)
    assert refusal.value.code == code


async def test_a_scans_frames_are_drawn_as_its_pages():
    scan = saved("TIFF", Image.new("RGB", (40, 40), "white"), Image.new("RGB", (3600, 40), "red"))
    picture = Image.open(io.BytesIO(await draw_in_process("picture", scan, 2)))
    assert (picture.size, picture.getpixel((0, 0))) == ((1800, 20), (255, 0, 0))


def test_vietnamese_is_marked_as_incomplete(monkeypatch):
    line = Line("Ngưi thuê phi tr tin, và s đưc hoàn li.", 72, 200, 300, 212, 10)
    monkeypatch.setattr(pages, "layout_of_scan", lambda _: Layout([line], Box(0, 0, 612, 792)))
    assert "leaves out many Vietnamese vowels" in content_of("lease.png", saved("PNG", printed(RENT))).text
