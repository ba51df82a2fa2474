"""DOC, ODT and RTF. LibreOffice made `everything.doc`: `soffice --convert-to doc everything.fodt`."""

import random
from pathlib import Path

import pytest

from memory.errors import ThreadkeepError
from tests.support.files import PROSE, outline_of
from tests.support.office import zip_file
from tools.readers.formats import format_of, read

SAMPLES = Path(__file__).parent / "samples"
DOC = (SAMPLES / "everything.doc").read_bytes()
EVERYTHING = """1 Dose in m²

Up to 10⁶ cells, 10⁻³ and 2⁸ in H₂O, bold. Give 50 µg or 5 µg, ≤ 5 ☒ yes.

It is ~~not~~ refundable. Fee ~~900~~750, ~~old~~ new.[1] Pay in 60 days.

~~Void clause.~~

1.1 Forms

Agree ☒ Refuse ☐ Plan Gold Name Ada{prompt}

Heir gets {equation} of it. Soft hyphen, non-breaking, office, 中文 é€.
Next line link.

Anchor.

Boxed text.

مدة الضمان 24 شهرا من تاريخ الشراء.

1. Pick
(a) red
(b) blue
2. Pay

Between.

- Bullet

2 Sales

Region | 2026 Q1 | 2026 Q2
North | 10 | 500
North | 20 | ↑
South East |  | 7

End.

[1] A note on CO₂."""
RTF = rb"""{\rtf1\ansi\ansicpg1252\deff0{\fonttbl{\f0\fcharset0 Arial;}{\f1\fcharset2 Symbol;}
{\f2\fcharset134 SimSun;}{\f3\fcharset204 Arial Cyr;}}{\stylesheet{Normal;}{\s1 heading 1;}}
{\header Confidential\par}%s}"""


def odt_file(content):
    return zip_file({"mimetype": "application/vnd.oasis.opendocument.text", "content.xml": content})


ODT = odt_file((SAMPLES / "everything.fodt").read_bytes())


def content_of(filename, data):
    return read(format_of(filename, data), data)


@pytest.mark.parametrize(
    ("data", "equation", "prompt"),
    [(ODT, "1/3+10⁶+√(a+b)", ""), (DOC, "[An equation that could not be read.]", " Click here")],
    ids=["odt", "doc"],
)
def test_one_document_reads_alike_in_each_format_under_any_name(data, equation, prompt):
    content = content_of("misnamed.docx", data)
    assert content.text == EVERYTHING.format(equation=equation, prompt=prompt)
    assert outline_of(content) == [(1, "1 Dose in m²"), (2, "1.1 Forms"), (1, "2 Sales")]


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (rb"10{\super 6} and H\sub 2\nosupersub O, 2{\up 8}{\up1 .}}", "10⁶ and H₂O, 2⁸."),
        (rb"\strike 900\strike0 750{\v  hidden}{\deleted  gone\par} now", "~~900~~750 now"),
        (rb"caf\'e9 {\f2 \'d6\'d0\'ce\'c4} {\f3 \'e4\'e0} \{a\\b\}", "café 中文 да {a\\b}"),
        (rb"\u8364?5 \uc2\u20013\'d6\'d0 \uc0\u-10179\u-8704 !", "€5 中 😀!"),
        (rb'50 {\f1 m}g {\field{\*\fldinst SYMBOL 163 \\f "Symbol"}{\fldrslt\f1 }} 5', "50 µg ≤ 5"),
        (rb'{\field{\*\fldinst HYPERLINK "a"}{\fldrslt link}}{\pict\bin2 }{}{\*\new thing}', "link"),
        (
            rb"{\field{\*\fldinst FORMCHECKBOX{\*\formfield{\fftype1\ffres25\ffdefres1}}}{\fldrslt}}Yes "
            rb"{\field{\*\fldinst FORMDROPDOWN{\*\formfield{\fftype2\ffres1{\*\ffl A}{\*\ffl B}}}}}",
            "☒ Yes B",
        ),
        (rb"{\mmath{\*\moMath{\mf{\mnum{\i{\mr 1}}}{\mden{\mr\mscr0 x}+3}}}}", "1/(x+3)"),
        (rb"{\listtext\f1\'b7\tab}A\par{\pntext 2.\tab}B{\footnote\chftn C}\par", "- A\n2. B[1]\n\n[1] C"),
        (rb"A{\shp{\*\shpinst{\sp{\sn x}}{\shptxt B\par}}{\shprslt B}}\par C", "A\n\nB\n\nC"),
        (
            rb"\trowd\cellx9\cellx20\intbl Who\cell Sum\cell\row"
            rb"\trowd\clvmgf\cellx10\cellx20 Ada\cell 1\cell\row"
            rb"\trowd\clvmrg\cellx10\cellx20\cell 2\cell\row\pard End",
            "Who | Sum\nAda | 1\nAda | 2\n\nEnd",
        ),
    ],
)
def test_rtf_reads_as_it_shows(source, text):
    assert content_of("saved as.doc", RTF % source).text == text


@pytest.mark.parametrize("mark", [rb"\s1", rb"\outlinelevel0", rb"\fs40"])
def test_rtf_headings_are_found_by_style_level_or_size(mark):
    sections = (rb"{%s %s\par}%s\par " % (mark, title, PROSE.encode()) for title in (b"Orders", b"Returns"))
    assert outline_of(read("rtf", RTF % b"".join(sections))) == [(1, "Orders"), (1, "Returns")]


@pytest.mark.parametrize(
    ("filename", "data", "code"),
    [
        ("a.rtf", RTF[:-9], "damaged_document"),
        ("a.rtf", RTF % b"", "empty_document"),
        ("a.odt", ODT[:-50], "damaged_document"),
        ("a.odt", odt_file("<cut"), "damaged_document"),
        ("a.doc", DOC[:3000], "damaged_document"),
        ("a.doc", DOC.replace(b"\xec\xa5", b"\xdc\xa5"), "unsupported_format"),
        (
            "a.doc",
            DOC[: (flags := DOC.index(b"\xec\xa5") + 11)] + b"\x13" + DOC[flags + 1 :],
            "encrypted_document",
        ),
    ],
    ids=["cut RTF", "blank", "cut ODT", "cut XML", "cut DOC", "Word 95", "encrypted"],
)
def test_an_unreadable_file_names_the_cause(filename, data, code):
    with pytest.raises(ThreadkeepError) as refusal:
        content_of(filename, data)
    assert refusal.value.code == code


def test_a_corrupted_doc_is_read_or_refused():
    chance, outcomes = random.Random(1), set()
    for _ in range(40):
        data = bytearray(DOC)
        for _ in range(30):
            data[chance.randrange(512, len(data))] = chance.randrange(256)
        try:
            outcomes.add(bool(read("doc", bytes(data)).text))
        except ThreadkeepError as refusal:
            outcomes.add(refusal.code)
    assert {True, "damaged_document"} <= outcomes


def test_a_header_that_states_something_is_kept_in_each_format():
    running, stating = "Running header", "Due 9 May 2027"
    styles = (SAMPLES / "everything.fodt").read_text("utf-8").replace(running, stating)
    odt = zip_file(
        {"mimetype": "application/vnd.oasis.opendocument.text", "content.xml": styles, "styles.xml": styles}
    )
    doc = DOC.replace(running.encode("utf-16-le"), stating.encode("utf-16-le"))
    rtf = RTF % (
        rb"{\headerf Off since 1999\par}{\footer Due 9 May 2027 - {\field{\*\fldinst PAGE}{\fldrslt 1}}}"
        rb"A note on CO\sub 2\nosupersub ."
    )
    for data in (odt, doc, rtf):
        assert content_of("lease.doc", data).text.endswith(f"A note on CO₂.\n\n{stating}")
