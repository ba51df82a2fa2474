import pytest

from tools.readers.formats import read
from tools.readers.marks import Marks, lowered, marked, raised, struck
from tools.readers.symbol_fonts import as_shown


@pytest.mark.parametrize(
    ("mark", "text", "written"),
    [
        (raised, "-12 ", "⁻¹² "),
        (raised, "0.5", "^(0.5)"),
        (raised, "th", "th"),
        (raised, "[3]", "[3]"),
        (lowered, "2", "₂"),
        (lowered, "max", "_(max)"),
        (struck, " not\nnow ", " ~~not~~\n~~now~~ "),
        (struck, " ", " "),
    ],
)
def test_formatting_is_written_out(mark, text, written):
    assert mark(text) == written


def test_runs_that_look_alike_share_one_mark():
    plain, out, up = Marks(), Marks(is_struck=True), Marks(is_raised=True)
    runs = [
        ("1", out),
        ("", plain),
        ("0", out),
        ("6", Marks(True, True)),
        (" x", plain),
        ("a", up),
        ("b", up),
    ]
    assert marked(runs) == "~~10⁶~~ x^(ab)"


@pytest.mark.parametrize(
    ("font", "text", "shown"),
    [
        ("Symbol", "m\uf02d20\uf0b0 £W\uf0f2", "µ−20° ≤Ω∫"),
        ("ABCDEF+SymbolMT", "³", "≥"),
        ("Wingdings", "\uf0fd\uf0a8üà", "☒☐✓→"),
        ("Symbol1", "m", "µ"),
        ("Segoe UI Symbol", "m", "m"),
    ],
)
def test_a_symbol_fonts_codes_become_its_signs(font, text, shown):
    assert as_shown(text, font) == shown


@pytest.mark.parametrize(
    ("kind", "source"),
    [("markdown", "# 10<sup>6</sup>\n"), ("restructured", "10\\ :sup:`6`\n============\n")],
)
def test_a_title_in_source_text_keeps_its_exponent(kind, source):
    assert read(kind, source.encode()).outline[0].title == "10⁶"


def test_ligatures_and_soft_hyphens_read_as_typed():
    assert read("markdown", "The oﬃce con\u00adﬁrms ﻻ.".encode()).text == "The office confirms لا."
