import pytest

from tools.readers.formats import format_of, read

COLOURED = (
    "\x1b]0;build\x07\x1b[1;31mERROR\x1b(B\x1b[m Größe \x1b]8;;file:a\x1b\\a.py\x1b]8;;\x1b\\\x1b[K\r\n"
)


@pytest.mark.parametrize(
    ("data", "text"),
    [
        (COLOURED.encode() * 50, "ERROR Größe a.py\n" * 50),
        (COLOURED.encode("utf-16"), "ERROR Größe a.py\n"),
        (b"\r[=>  ] 10%\r[===>] 90%\rDisk full\r\r\nEnd\n", "[===>] 90%\nDisk full\nEnd\n"),
        (b"\x1b[2Kstep 1/3\r\x1b[2Kstep 3/3\nwait |\x08/\x08done", "step 3/3\nwait done"),
        (b"Tax 7%\rTax 19%\r", "Tax 7%\nTax 19%\n"),
        (b"row 1\r\rrow 2\nrow 3\r\n", "row 1\n\nrow 2\nrow 3\n"),
        (b"\x1b[1mup\x1b[m\x0f\x1b(B\x1b)0\n" + bytes(2) + b"\x1b[31mdown\x1b[0m\n", "up\ndown\n"),
        (b"up\n" + bytes(99) + b"down\n", "up\ndown\n"),
        ("返金は五日以内に行われます。\n".encode("iso2022_jp"), "返金は五日以内に行われます。\n"),
    ],
    ids=[
        "colours",
        "PowerShell",
        "bar",
        "counter",
        "old Mac",
        "mixed line ends",
        "padding",
        "crash",
        "Japanese escapes",
    ],
)
def test_a_log_reads_as_it_was_displayed_and_other_text_loses_nothing(data, text):
    assert read(format_of("build.log", data), data).text == text
