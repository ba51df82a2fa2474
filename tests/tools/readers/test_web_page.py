import random

import pytest

from memory.errors import ThreadkeepError
from tests.support.files import PROSE, outline_of
from tests.support.office import zip_file
from tools.readers.body import grid
from tools.readers.formats import format_of, read


def text_of(page):
    return read("web_page", page.encode()).text


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("H<sub>2</sub>O, e<sup><i>k</i>t</sup>, <font face=Symbol>m</font>g", "H₂O, e^(kt), µg"),
        ("<del>900</del><ins>750</ins> <s><p>a <b>b</b></p></s>", "~~900~~750\n\n~~a b~~"),
        (
            "<style>p > .was { text-decoration: red line-through } .up { vertical-align: super }</style>"
            "<p><span class=was>9 </span>10<span class=up>6</span></p><i class=was>kept</i>",
            "~~9~~ 10⁶\n\nkept",
        ),
        ("con&shy;firm <ruby>漢<rt>kan</rt></ruby> 24&rlm;", "confirm 漢 24"),
        ("<ol type=i><li>a<li value=9>b</ol>", "i. a\nix. b"),
        (
            "Name:<input value=Ada placeholder=Who><input type=password value=x> <input placeholder=Town>",
            "Name: Ada",
        ),
        ("<input type=radio>Yes<input type=radio checked>No", "☐ Yes ☒ No"),
        (
            "Plan <select><option>A<option selected>B</select> <select><option value=''>Pick<option>C",
            "Plan B",
        ),
        (f"<style>.x {{ display: none }}</style><p>Fee 750</p><p class=x>{PROSE}</p>", "Fee 750"),
        ("<button aria-controls=a>How long now</button><hr><p id=a hidden>A week", "How long now\n\nA week"),
        ("<span><span hidden><math><mi>x</mi></math></span><span aria-hidden=true>x</span></span>", "x"),
    ],
)
def test_a_page_reads_as_it_shows(page, text):
    assert text_of(page) == text


@pytest.mark.parametrize(
    ("equation", "text"),
    [
        ("<mn>2</mn><mfrac><mn>1</mn><mn>2</mn></mfrac>", "2 1/2"),
        ("<mfrac><mn>1</mn><mn>2</mn></mfrac><mi>𝑥</mi>", "(1/2)x"),
        ("<mfrac><mi>b</mi><mrow><mn>2</mn><mi>a</mi></mrow></mfrac>", "b/(2a)"),
        ("<msup><mfrac><mi>a</mi><mi>b</mi></mfrac><mn>2</mn></msup>", "(a/b)²"),
        ("<mroot><msub><mi>x</mi><mi>i</mi></msub><mn>3</mn></mroot>", "∛xᵢ"),
        ("<semantics><mi>π</mi><annotation>\\pi</annotation></semantics>", "π"),
    ],
)
def test_an_equation_is_written_on_one_line(equation, text):
    assert text_of(f"<math>{equation}</math>") == text


@pytest.mark.parametrize(
    ("rows", "text"),
    [
        (
            "<tr><td colspan=3>Sales<tr><td><td colspan=2>Units"
            "<tr><td>Town<td>2025<td>2026<tr><td>Lima<td>1<td>2",
            "Sales\n\nTown | Units 2025 | Units 2026\nLima | 1 | 2",
        ),
        (
            "<tr><td colspan=2>Name<td>Town<tr><td>Ada<td>Example<td>Lima<tr><td>Bo",
            "Name |  | Town\nAda | Example | Lima\nBo |  | ",
        ),
        (
            "<tr><th>Order<th>Year<th>Item<th>Total<tr><td rowspan=2>7<td rowspan=2>2026<td>Nuts"
            "<td rowspan=0>€1,200.50<tr><td>Bolts",
            "Order | Year | Item | Total\n7 | 2026 | Nuts | €1,200.50\n7 | 2026 | Bolts | ↑",
        ),
        ("<tfoot><tr><td>All<td>3</tfoot><tbody><tr><td>A<td>1<br>200</tbody>", "A | 1; 200\nAll | 3"),
        (
            "<tr><th>Order<th>Items<tr><td>A7<td><table><tr><td>Part<td>Count<tr><td>Nut<td>3</table>",
            "Order | Items\nA7 | [t1]\n\n[t1] A7\n\nPart | Count\nNut | 3",
        ),
    ],
    ids=["header rows", "split cell", "spans", "footer", "nested"],
)
def test_a_table_has_one_header_and_whole_rows(rows, text):
    assert text_of(f"<table>{rows}</table>") == text


def test_spans_that_multiply_past_the_limit_are_refused(monkeypatch):
    monkeypatch.setattr(grid, "_MAX_CELLS", 1000)
    with pytest.raises(ThreadkeepError, match="at most 1,000 cells"):
        text_of("<table>" + "<tr><td rowspan=0>a" * 50)


def test_merged_amounts_add_up_as_they_show():
    chance = random.Random(1)
    for _ in range(30):
        free_from, total, rows = [0] * 4, 0, "<tr><th>Name<th>A<th>B<th>C<th>D"
        for row in range(8):
            rows += "<tr><td>Ada"
            for column in (column for column in range(4) if free_from[column] <= row):
                width = chance.randint(1, 2) if column < 3 and free_from[column + 1] <= row else 1
                height, amount = chance.randint(1, 3), chance.randrange(999)
                free_from[column : column + width] = [row + height] * width
                rows += f"<td colspan={width} rowspan={height}>{amount}"
                total += amount
        records = [line.split(" | ") for line in text_of(f"<table>{rows}</table>").split("\n")[1:]]
        assert {len(cells) for cells in records} == {5}
        assert sum(int(cell.strip("↑") or 0) for cells in records for cell in cells[1:]) == total


@pytest.mark.parametrize(
    ("href", "url"), [("/refunds", "https://example.com/refunds"), ("javascript:run()", None), ("//[", None)]
)
def test_a_page_gives_its_title_and_address(href, url):
    head = f"<title> A &amp;\nB </title><base href=https://example.com><link rel=canonical href='{href}'>"
    content = read("web_page", f"{head}<p>Text".encode())
    assert (content.text, content.title, content.url) == ("Text", "A & B", url)


def book(first, second, **more):
    head = '<?xml version="1.0"?><html><head><title/><link rel="stylesheet" href="../a.css"/></head>'
    package = """<package><metadata><title>Manual</title></metadata><manifest>
        <item id="b" href="text/b.xhtml"/><item id="a" href="text/a%20z.xhtml"/>
        <item id="n" href="toc.ncx" media-type="application/x-dtbncx+xml"/></manifest>
        <spine><itemref idref="a"/><itemref idref="b"/></spine></package>"""
    point = '<navPoint><navLabel><text>{}</text></navLabel><content src="text/{}"/>'
    contents = point.format("Orders", "a%20z.xhtml") + point.format("Late", "b.xhtml#x") + "</navPoint>" * 2
    members = {
        "META-INF/container.xml": '<container><rootfile full-path="book/p.opf"/></container>',
        "book/p.opf": package,
        "book/toc.ncx": f"<ncx>{contents}</ncx>",
        "book/a.css": ".up { position: relative; top: -0.4em }",
        "book/text/b.xhtml": f"{head}<body>{second}</body></html>",
        "book/text/a z.xhtml": f"{head}<body>{first}</body></html>",
    }
    return zip_file(members | {f"META-INF/{name}.xml": text for name, text in more.items()})


def test_a_book_is_read_in_order_with_its_styles():
    first = '<h1>One</h1><p>10<span class="up">6</span><span epub:type="pagebreak">4</span></p>'
    data = book(first, '<h1>Two</h1><p class="sidebar"><s/>Kept</p>')
    content = read(format_of("a.epub", data), data)
    assert (content.text, content.title) == ("One\n\n10⁶\n\nTwo\n\nKept", "Manual")


def test_a_book_without_headings_takes_them_from_its_contents():
    content = read("epub", book("<p>ORDERS</p><p>Text.</p>", '<p>More.</p><p id="x">Ask us.</p>'))
    assert content.text == "ORDERS\n\nText.\n\nMore.\n\nLate\n\nAsk us."
    assert outline_of(content) == [(1, "ORDERS"), (2, "Late")]


def test_a_book_is_refused_if_its_text_is_encrypted_and_not_for_its_fonts():
    assert "Text" in read("epub", book("Text", "", encryption='<a URI="book/font.otf"/>')).text
    with pytest.raises(ThreadkeepError) as refusal:
        read("epub", book("Text", "", encryption='<a URI="book/text/b.xhtml"/>'))
    assert refusal.value.code == "encrypted_document"


@pytest.mark.parametrize(
    "style", ["font-size:0", "font-size:1px", "opacity:0", "color:#FFF", "position:absolute;left:-9999px"]
)
def test_text_that_nobody_can_read_is_left_out(style):
    assert text_of(f'<p>The fee is 750.<span style="{style}"> It is 900.</span></p>') == "The fee is 750."


@pytest.mark.parametrize(
    "page",
    [
        '<div style="background:navy"><p style="color:#fff">Shown</p></div>',
        '<table><tr><td bgcolor="navy"><p style="color:#fff">Shown</p></table>',
        '<link rel="stylesheet" href="dark.css"><p style="color:#fff">Shown</p>',
        '<div style="font-size:0"><p style="font:12px serif">Shown</p></div>',
    ],
)
def test_text_that_only_seems_unreadable_is_kept(page):
    assert text_of(page) == "Shown"
