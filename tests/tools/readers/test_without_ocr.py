import sys

import pytest

from memory.errors import InvalidInput
from tests.support.files import PROSE, PdfPage, pdf
from tests.support.scans import joined_pdfs, printed, saved
from tools.documents.library import articles_in
from tools.readers import limits
from tools.readers.formats import format_of, read

SCAN = printed("The rent is due.")


@pytest.fixture(autouse=True)
def without_ocr(monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)


@pytest.mark.parametrize(
    ("kind", "code"),
    [("PDF", "scanned_document"), *((kind, "unsupported_format") for kind in ("JPEG", "PNG", "TIFF", "GIF"))],
)
def test_the_refusal_of_a_scan_ends_in_the_command_that_installs_ocr(kind, code):
    data = saved(kind, SCAN)
    with pytest.raises(InvalidInput, match=r'OCR.*: \S*pip install (-e )?"\.\[ocr\]"$') as refusal:
        read(format_of("scan", data), data)
    assert refusal.value.code == code


def test_a_partly_scanned_pdf_says_which_pages_are_unread():
    content = read("pdf", joined_pdfs(saved("PDF", SCAN), pdf(PdfPage().add(PROSE))))
    assert (content.text, content.unread_pages) == (f"{limits.UNREAD_PAGE}\n\n{PROSE}", [1])


def test_a_library_skips_pictures(tmp_path):
    (tmp_path / "help.md").write_text("# Help")
    SCAN.save(tmp_path / "screenshot.png")
    articles, others = articles_in(tmp_path)
    assert [path.name for path in articles.values()] == ["help.md"]
    assert list(map(str, others)) == ["screenshot.png"]
