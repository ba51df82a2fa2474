import pytest

from tools.answers.citation_labels import citation_label

CITATION = {"number": 2, "filename": "terms.pdf", "section": "Fees", "page": 3, "quote": "Pay\n now."}


@pytest.mark.parametrize(
    ("changes", "options", "label"),
    [
        ({}, {}, "[2] terms.pdf, Fees, page 3: “Pay now.”"),
        ({}, {"with_quote": False}, "[2] terms.pdf, Fees, page 3"),
        ({}, {"escape": str.upper}, "[2] TERMS.PDF, FEES, page 3: “PAY NOW.”"),
        ({"number": None, "section": None, "page": None}, {}, "terms.pdf: “Pay now.”"),
        (
            {"section": "费" * 81, "quote": "付" * 161},
            {},
            f"[2] terms.pdf, {'费' * 79}…, page 3: “{'付' * 159}…”",
        ),
    ],
)
def test_a_label_is_one_short_line_of_what_is_known(changes, options, label):
    assert citation_label(CITATION | changes, **options) == label
