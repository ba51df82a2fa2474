import pytest

from memory.errors import InvalidInput
from tests.support.files import word_file
from tests.support.office import compound_file, xlsx_file, zip_file
from tools.readers.formats import FORMAT_NAMES, format_of, read

WORKBOOK = xlsx_file(lambda book: book.add_worksheet().write_row("A1", ["Nuts", 3]))


@pytest.mark.parametrize(
    ("filename", "data"),
    [
        *((name, WORKBOOK) for name in ("stock", "stock.xls", "stock.docx", "stock.csv", "stock.png")),
        ("stock.xlsx", word_file(lambda document: document.add_paragraph("Nuts | 3"))),
        ("export.xls", b"\r\n<table><tr><td>Nuts<td>3</table>"),
        ("export.xls", "Nuts\t3\r\nFigs\t5\r\n".encode("utf-16")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_misnamed_file_is_read_as_what_it_is(filename, data):
    assert "Nuts | 3" in read(format_of(filename, data), data).text


@pytest.mark.parametrize(
    ("filename", "data", "code"),
    [
        ("a.xlsx", compound_file({"EncryptionInfo": b"a", "EncryptedPackage": b"b"}), "encrypted_document"),
        ("a.ods", zip_file({"META-INF/manifest.xml": "<encryption-data/>"}), "encrypted_document"),
        ("a.xlsx", WORKBOOK[:-200], "damaged_document"),
        ("a.xlsx", zip_file({"xl/workbook.xml": "<a"}), "damaged_document"),
        ("a.xlsx", b"plain words", "damaged_document"),
        ("a.xls", compound_file({"Workbook": bytes(range(99))}), "damaged_document"),
        ("a.xls", compound_file({"Workbook": b"a"})[:600], "damaged_document"),
        ("a.xlsx", xlsx_file(lambda book: None), "empty_document"),
        ("a.xlsx", zip_file({"xl/workbook.bin": "a"}), "unsupported_format"),
        ("a", zip_file({"notes.txt": "a"}), "unsupported_format"),
        ("a.mp3", b"ID3", "unsupported_format"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_names_the_cause(filename, data, code):
    with pytest.raises(InvalidInput) as refusal:
        read(format_of(filename, data), data)
    assert refusal.value.code == code
    assert (FORMAT_NAMES in refusal.value.message) == (code == "unsupported_format")
