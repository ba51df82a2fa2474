import re
from types import SimpleNamespace

from memory.language.quotes import phrase_pattern
from tools.answers.steps.merging import merge
from tools.document import Content, Document
from tools.documents.excerpts import Excerpt


def document(text, pk=1):
    return Document(pk, 1, f"d{pk}", "d.txt", "v", 10, Content(text, ()))


def findings(source, quote, name):
    matches = re.finditer(quote, source.content.text)
    excerpts = [Excerpt(source, *match.span()) for match in matches]
    return [
        SimpleNamespace(excerpt=each, name=name or each.text, kind=None, piece=source) for each in excerpts
    ]


def test_tickets_that_open_alike_are_two():
    log = document("I lost my card yesterday in Rome.\nI lost my card on the bus.\n")
    assert (
        len(
            merge(
                findings(log, "I lost my card", "lost card"), "How many tickets are about cards?", "records"
            )
        )
        == 2
    )


def test_tickets_that_share_an_error_code_are_two():
    log = document("T-1001: Login fails with error E500.\nT-1002: Checkout shows error E500.\n")
    assert (
        len(merge(findings(log, "(Login|Checkout).*", "error"), "How many tickets report errors?", "records"))
        == 2
    )


def test_numbering_starts_again_in_each_document():
    papers = [document("Objection 1 is cost.\nObjection 2 is time.\n", pk) for pk in (1, 2)]
    found = [each for paper in papers for each in findings(paper, r"Objection \d", None)]
    assert len(merge(found, "How many objections do these papers raise?")) == 4


def test_a_phrase_of_two_words_is_not_one_word():
    assert phrase_pattern("log in", exact_punctuation=True).findall("login, Log\nin") == ["Log\nin"]
