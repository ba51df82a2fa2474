import pytest

from memory.errors import InvalidInput, TooLarge
from tests.support.files import PROSE, outline_of
from tools.readers.formats import format_of, read

CHINESE = "第一章 总则\n\n为了保障各方的合法权益，制定本办法。\n\n第二章 退款\n\n退款应当在七日内完成。\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "gbk"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_text_reads_the_same_however_it_was_saved(encoding, line_end):
    assert read("plain", CHINESE.replace("\n", line_end).encode(encoding)) == read("plain", CHINESE.encode())


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Café text here. Fune 👩‍🔬 ✅", "utf-8"),
        ("plain words\n" * 30_000 + "é", "utf-8"),
        ("Le remboursement a été effectué à la société. C’est réglé, et ça coûte 5 €.", "cp1252"),
    ],
    ids=["emoji", "late accent", "Windows"],
)
def test_characters_survive(text, encoding):
    assert read("plain", text.encode(encoding)).text == text


@pytest.mark.parametrize(
    ("filename", "data", "code"),
    [
        ("a.txt", b"", "empty_document"),
        ("a.md", b" \n\n", "empty_document"),
        ("a.html", b"<html><script>run()</script></html>", "empty_document"),
        ("a.txt", bytes(range(256)) * 9, "unsupported_format"),
        ("a.zip", b"PK\x03\x04", "unsupported_format"),
    ],
)
def test_an_unreadable_file_names_the_cause(filename, data, code):
    with pytest.raises(InvalidInput) as refusal:
        read(format_of(filename, data), data)
    assert refusal.value.code == code


def test_markdown_headings_are_those_that_a_renderer_shows():
    text = (
        "---\ntitle: Guide\n---\n# The `ship` [guide](http://example.com)\n\n```sh\n# a comment\n```\n\n"
        "    # indented code\n\n> # quoted\n\nRefunds\n-------\n\n1. Ask\n\n#hashtag\n\n<h2>Returns</h2>\n"
    )
    content = read("markdown", text.encode())
    assert content.text == text
    assert outline_of(content) == [(1, "The ship guide"), (2, "Refunds"), (2, "Returns")]
    assert (
        text[content.outline[1].start : content.outline[1].end]
        == "Refunds\n-------\n\n1. Ask\n\n#hashtag\n\n"
    )


def test_restructured_text_nests_by_adornment_and_includes_no_files(tmp_path):
    (tmp_path / "other.rst").write_text("Secret\n======\n")
    text = (
        "=====\nGuide\n=====\n\nThe :func:`ship` call\n=====================\n\n::\n\n  Code\n  ====\n\n"
        f".. include:: {tmp_path / 'other.rst'}\n\nLate\n----\n\nText.\n\nReturns\n=======\n\nText.\n"
    )
    content = read("restructured", text.encode())
    assert outline_of(content) == [(1, "Guide"), (2, "The ship call"), (3, "Late"), (2, "Returns")]
    assert [text[each.start :][:4] for each in content.outline] == ["====", "The ", "Late", "Retu"]


def test_a_web_page_loses_the_site_around_it():
    page = f"""<html><head><title>Acme</title><style>p {{}}</style></head><body>
        <header><a href="/">Acme</a></header><nav><h2>Menu</h2></nav><div class="sidebar">Offers</div>
        <div><h1>Or<i>ders</i><a class="headerlink">¶</a></h1><p>{PROSE}<br>A &amp; B</p>
        <ol start="3"><li><p>Pick</p></li><li>Pay</li></ol><pre>a\n  b</pre>
        <section id="navigation"><h2><button>Where?</button></h2><div hidden>{PROSE}</div></section>
        <table><tr><th rowspan="2">Peru</th><td>Lima</td></tr>
        <tr><td><p>Cusco</p><p>Puno</p></td></tr></table>
        </div><footer>Imprint</footer></body></html>"""
    content = read("web_page", page.encode())
    assert content.text == (
        f"Orders\n\n{PROSE}\nA & B\n\n3. Pick\n4. Pay\n\na\n  b\n\nWhere?\n\n{PROSE}\n\n"
        "Peru | Lima\nPeru | Cusco Puno"
    )
    assert outline_of(content) == [(1, "Orders"), (2, "Where?")]


def test_a_page_laid_out_as_a_table_keeps_its_headings():
    page = f"<table><tr><td><h1>Orders</h1>{PROSE}</td><td><h1>Returns</h1>{PROSE}</td></tr></table>"
    assert outline_of(read("web_page", page.encode())) == [(1, "Orders"), (1, "Returns")]


def test_a_page_that_the_parser_would_cut_short_is_refused():
    with pytest.raises(TooLarge, match="nested"):
        read("web_page", b"<p>Start</p>" + b"<div>" * 3000 + b"End")


@pytest.mark.parametrize(
    "source",
    [
        'name,note\nAnn,"late,\nagain"\n\nBo,\n',
        "name;note\nAnn;late, again\nBo;\n",
        "name\tnote\nAnn\tlate, again\nBo\t\n",
        "sep=:\nname:note\nAnn:late, again\nBo:\n",
    ],
)
def test_each_record_is_one_line(source):
    assert read("spreadsheet", source.encode()).text == "name | note\nAnn | late, again\nBo | "


@pytest.mark.parametrize("later", ["Cy,fine", 'Cy,"late, again"'])
def test_a_quote_that_would_swallow_the_next_records_is_named(later):
    with pytest.raises(InvalidInput, match="Line 2 opens a quote"):
        read("spreadsheet", f'name,note\nAnn,"late\nBo,early\n{later}\n'.encode())


def test_a_stray_quote_within_a_line_is_forgiven():
    source = b'item\tnote\n5" nail\t"new" stock\nrope\t"two\nlines"\n'
    assert read("spreadsheet", source).text == 'item | note\n5" nail | new stock\nrope | two lines'


@pytest.mark.parametrize(
    ("kind", "source"),
    [
        ("plain", "Zoe\u0308 paid."),
        ("web_page", "<p>Zoe&#x308; paid.</p>"),
        ("spreadsheet", "Zoe\u0308 paid."),
    ],
)
def test_a_separate_accent_reads_as_people_type_it(kind, source):
    assert read(kind, source.encode("utf-8-sig")).text == "Zo\u00eb paid."
