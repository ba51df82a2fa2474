import io
import zipfile

import pytest
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Pt, RGBColor

from memory.errors import ThreadkeepError
from tests.support.files import PROSE, outline_of, word_file
from tools.readers import limits
from tools.readers.formats import read


def xml(tag, body, attributes=""):
    return parse_xml(f"<w:{tag} {nsdecls('w')} {attributes}>{body}</w:{tag}>")


def test_styles_give_the_outline_and_tables_stay_in_place():
    def fill(document):
        document.sections[0].header.paragraphs[0].text = "Confidential"
        document.add_heading("Orders", 1)
        for item in ("Pick", "Pay"):
            document.add_paragraph(item, "List Number")
        table = document.add_table(2, 2)
        table.cell(0, 0).merge(table.cell(1, 0)).text = "Peru"
        table.cell(0, 1).text, table.cell(1, 1).text = "Lima", "Cusco"
        document.styles.add_style("House style", 1).base_style = document.styles["Heading 2"]
        document.add_paragraph("Refunds", "House style")

    content = read("word", word_file(fill))
    assert content.text == "Orders\n\n1. Pick\n2. Pay\n\nPeru | Lima\nPeru | Cusco\n\nRefunds"
    assert outline_of(content) == [(1, "Orders"), (2, "Refunds")]


@pytest.mark.parametrize(
    ("style", "pattern", "labels"),
    [
        ("decimal", "%1.", ["9.", "9.1", "10.", "10.1"]),
        ("upperRoman", "Article %1", ["Article IX", "IX.1", "Article X", "X.1"]),
        ("ideographLegalTraditional", "%1、", ["玖、", "玖.1", "拾、", "拾.1"]),
        ("chineseCounting", "第%1章", ["第九章", "九.1", "第十章", "十.1"]),
    ],
)
def test_automatic_numbers_are_written_out(style, pattern, labels):
    def fill(document):
        levels = (
            f'<w:lvl w:ilvl="0"><w:start w:val="9"/><w:numFmt w:val="{style}"/><w:lvlText w:val="{pattern}"/>'
            '</w:lvl><w:lvl w:ilvl="1"><w:lvlText w:val="%1.%2"/></w:lvl>'
        )
        rules = document.part.numbering_part.element
        rules.insert(0, xml("abstractNum", levels, 'w:abstractNumId="77"'))
        rules.append(xml("num", '<w:abstractNumId w:val="77"/>', 'w:numId="77"'))
        for depth in (0, 1, 0, 1):
            numbered = xml("numPr", f'<w:ilvl w:val="{depth}"/><w:numId w:val="77"/>')
            document.add_heading("Terms", depth + 1)._p.pPr.append(numbered)

    assert [title for _, title in outline_of(read("word", word_file(fill)))] == [f"{x} Terms" for x in labels]


def test_text_is_what_a_reader_sees_with_changes_accepted():
    def fill(document):
        runs = (
            '<w:r><w:t xml:space="preserve">Pay in </w:t></w:r>'
            "<w:del><w:r><w:delText>30</w:delText></w:r></w:del>"
            "<w:ins><w:r><w:t>60</w:t></w:r></w:ins><w:r><w:rPr><w:vanish/></w:rPr><w:t>hidden</w:t></w:r>"
            "<w:r><w:instrText>REF a</w:instrText></w:r>"
            "<w:hyperlink><w:r><w:tab/><w:t>days</w:t></w:r></w:hyperlink>"
        )
        document.element.body.insert(0, xml("sdt", f"<w:sdtContent><w:p>{runs}</w:p></w:sdtContent>"))

    assert read("word", word_file(fill)).text == "Pay in 60 days"


def test_deleted_paragraphs_and_rows_take_no_number():
    item = '<w:pStyle w:val="ListNumber"/>'
    unended = "<w:rPr><w:del/></w:rPr>"
    gone = "<w:del><w:r><w:delText>Gone</w:delText></w:r></w:del>"

    def fill(document):
        blocks = [
            xml("p", f"<w:pPr>{item}{unended}</w:pPr>{gone}"),
            xml("p", f"<w:pPr>{item}{unended}</w:pPr><w:r><w:t>Pre</w:t></w:r>{gone}"),
            xml("p", f"<w:pPr>{item}</w:pPr><w:r><w:t>pay</w:t></w:r>"),
            xml(
                "tbl", f"<w:tr><w:trPr><w:del/></w:trPr><w:tc><w:p><w:pPr>{item}</w:pPr></w:p></w:tc></w:tr>"
            ),
        ]
        document.element.body[:0] = blocks
        document.add_paragraph("Wait", "List Number")

    assert read("word", word_file(fill)).text == "1. Prepay\n2. Wait"


def test_a_clause_in_a_headings_style_is_listed_by_its_title():
    def fill(document):
        for opening in ("Section 1.1 Fees.", "1.2"):
            document.add_heading(f"{opening} {PROSE}", 1)

    content = read("word", word_file(fill))
    assert outline_of(content) == [(1, "Section 1.1 Fees"), (1, f"1.2 {PROSE}")]
    assert content.text.count(PROSE) == 2


def test_a_raised_number_does_not_join_the_one_before():
    def fill(document):
        document.add_paragraph("About 10").add_run("6").font.superscript = True

    assert read("word", word_file(fill)).text == "About 10⁶"
    assert read("web_page", b"<p>10<sup>-6</sup> on the 1<sup>st</sup></p>").text == "10⁻⁶ on the 1st"


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def form_field(data, result=""):
    begin, separate, end = (
        f'<w:r><w:fldChar w:fldCharType="{kind}">' for kind in ("begin", "separate", "end")
    )
    close = "</w:fldChar></w:r>"
    return f"{begin}<w:ffData>{data}</w:ffData>{close}{separate}{close}{run(result)}{end}{close}"


def control(properties, text):
    return f"<w:sdt><w:sdtPr>{properties}</w:sdtPr><w:sdtContent>{run(text)}</w:sdtContent></w:sdt>"


def math(name, **parts):
    inner = "".join(f"<m:{part}><m:r><m:t>{text}</m:t></m:r></m:{part}>" for part, text in parts.items())
    return f"<m:oMath><m:{name}>{inner}</m:{name}></m:oMath>"


SHOWN = {
    "50 µg ≤": run("50 ")
    + '<w:r><w:sym w:font="Symbol" w:char="F06D"/></w:r>'
    + run("g ")
    + run("£", '<w:rFonts w:ascii="Symbol"/>'),
    "~~900~~750": run("9", "<w:dstrike/>")
    + run("00", '<w:rStyle w:val="Void"/>')
    + run("750", '<w:rStyle w:val="Void"/><w:strike w:val="0"/>'),
    "H₂O": run("H") + run("2", '<w:vertAlign w:val="subscript"/>') + run("O", '<w:position w:val="1"/>'),
    "2 1/3": run("2") + math("f", num=1, den=3),
    "10⁶": math("sSup", e=10, sup=6),
    "∫₀¹ x": math("nary", sub=0, sup=1, e="x"),
    "☒ Yes ☐ No": form_field('<w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox>')
    + run("Yes")
    + form_field('<w:checkBox><w:default/><w:checked w:val="0"/></w:checkBox>')
    + run("No"),
    "Gold Ada": form_field(
        '<w:ddList><w:result w:val="1"/><w:listEntry w:val="Tin"/><w:listEntry w:val="Gold"/></w:ddList>',
        "Gold",
    )
    + form_field("<w:textInput/>", "Ada"),
    "Name: ☒": run("Name: ")
    + control("<w:showingPlcHdr/>", "Click here")
    + control('<w14:checkbox><w14:checked w14:val="1"/></w14:checkbox>', "x"),
    "Before\n\nBoxed": f"<w:r><w:pict><w:txbxContent><w:p>{run('Boxed')}</w:p></w:txbxContent></w:pict></w:r>"
    + run("Before"),
}


def test_formatting_equations_and_forms_read_as_they_show():
    def fill(document):
        document.styles.add_style("Void", 2).font.strike = True
        document.element.body[:0] = [xml("p", runs, nsdecls("m", "w14")) for runs in SHOWN.values()]

    assert read("word", word_file(fill)).text == "\n\n".join(SHOWN)


def test_a_file_that_a_report_program_inserted_is_read_in_its_place():
    def fill(document):
        page = Part(PackURI("/word/chunk.html"), "text/html", b"<p>10<sup>6</sup></p>", document.part.package)
        id = document.part.relate_to(page, RELATIONSHIP_TYPE.A_F_CHUNK)
        document.element.body.insert(0, xml("altChunk", "", f'{nsdecls("r")} r:id="{id}"'))
        document.add_paragraph("After")

    assert read("word", word_file(fill)).text == "10⁶\n\nAfter"


def test_borders_that_were_dragged_apart_add_no_column():
    def row(*cells):
        each = '<w:tc><w:tcPr><w:gridSpan w:val="{}"/></w:tcPr><w:p>{}</w:p></w:tc>'
        return f"<w:tr>{''.join(each.format(span, run(text)) for text, span in cells)}</w:tr>"

    grid = "".join(f'<w:gridCol w:w="{width}"/>' for width in (900, 890, 10, 900))
    rows = row(("Item", 1), ("Count", 2), ("Sum", 1)) + row(("All", 2), ("30", 2))
    data = word_file(lambda it: it.element.body.insert(0, xml("tbl", f"<w:tblGrid>{grid}</w:tblGrid>{rows}")))
    assert read("word", data).text == "Item | Count | Sum\nAll |  | 30"


def test_headings_that_were_only_made_larger_are_found():
    def fill(document):
        for title, size in (("Orders", 18), ("Late orders", 14), ("Returns", 18)):
            document.add_paragraph().add_run(title).font.size = Pt(size)
            document.add_paragraph(PROSE)

    assert outline_of(read("word", word_file(fill))) == [(1, "Orders"), (2, "Late orders"), (1, "Returns")]


def archive(name, size):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr(name, bytes(size))
    return file.getvalue()


@pytest.mark.parametrize(
    ("data", "code"),
    [
        (archive("word/document.xml", 3 * 2**20), "too_large"),
        (archive("word/document.xml", 10), "damaged_document"),
        (archive("notes.txt", 10), "unsupported_format"),
        (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "encrypted_document"),
        (b"plain words", "damaged_document"),
        (word_file(lambda document: None), "empty_document"),
    ],
    ids=["expands too far", "parts missing", "other archive", "encrypted", "no archive", "blank"],
)
def test_an_unreadable_file_names_the_cause(data, code, monkeypatch):
    monkeypatch.setattr(limits, "EXPANDED_BYTES", 2 * 2**20)
    with pytest.raises(ThreadkeepError) as refusal:
        read("word", data)
    assert refusal.value.code == code


def test_a_header_or_footer_that_states_something_is_given_once_without_its_page_number():
    def fill(document):
        document.add_paragraph(PROSE)
        first = document.sections[0]
        first.header.paragraphs[0].text = "Contract no. 4471"
        first.first_page_header.paragraphs[0].text = "Switched off in 1999"
        for section, text in ((first, "Acme internal"), (document.add_section(), "Pay by 9 June")):
            section.footer.is_linked_to_previous = False
            (line := section.footer.paragraphs[0]).text = f"{text} | Page "
            line._p.append(xml("fldSimple", "<w:r><w:t>1</w:t></w:r>", 'w:instr="PAGE"'))

    assert read("word", word_file(fill)).text == f"{PROSE}\n\nContract no. 4471\n\nPay by 9 June"


def test_minute_text_and_white_text_on_bare_paper_are_left_out():
    def fill(document):
        line, shaded = document.add_paragraph("The fee is 750."), document.add_paragraph()
        shaded._p.get_or_add_pPr().append(xml("shd", "", 'w:val="clear" w:fill="003366"'))
        cell = document.add_table(1, 1).cell(0, 0).paragraphs[0]
        line.add_run(" It is 901.").font.size = Pt(1)
        for paragraph, text in ((line, " It is 900."), (shaded, "On blue"), (cell, "In a cell")):
            paragraph.add_run(text).font.color.rgb = RGBColor(255, 255, 255)

    assert read("word", word_file(fill)).text == "The fee is 750.\n\nOn blue\n\nIn a cell"
