import pytest

from memory.language.quotes import QuoteFinder


@pytest.mark.parametrize(
    ("quotation", "found"),
    [
        ("the CLIENT’s secret", "The client's\n   secret"),
        ("client's ... is kept", "client's\n   secret is kept"),
        ("电子商务经营者", "电子商务\n经营者"),
        ("cat", None),
        ("the secret is kept", None),
        ("costs 15", None),
        ("costs 1", None),
        ("…", None),
    ],
)
def test_a_quote_is_found_despite_layout_but_not_despite_its_words(quotation, found):
    text = "The client's\n   secret is kept. Concatenate 电子商务\n经营者. It costs 1.5."
    span = QuoteFinder(text).find(quotation)
    assert (span and text[slice(*span)]) == found
