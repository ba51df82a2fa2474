"""Search in other languages than English."""

import numpy as np
import pytest

from memory.language.sentences import sentences
from memory.search.index.corpus import Corpus
from memory.search.query import read_query
from memory.search.units import analyse
from memory.store.tables import now

INFLECTED = {
    "собаки": "Вчера я купил собаку.",
    "красная": "Он носит красный шарф.",
    "Häuser": "Wir haben ein Haus gekauft.",
    "Rechnungen": "Die Rechnung ist falsch.",
    "canciones": "Me gusta esa canción.",
    "cancion": "Me gusta esa canción.",
    "chevaux": "Mon cheval est malade.",
    "compramos": "Eu comprei um sofá.",
    "gatti": "Il gatto dorme.",
    "köpek": "Köpeğimi veterinere götürdüm.",
    "istanbul": "İSTANBUL'da yaşıyorum.",
    "fietsen": "Mijn fiets is weg.",
    "książki": "Czytam książkę.",
    "الكتاب": "اشتريت كتاب جديد",
    "लड़कों": "वह लड़का स्कूल गया।",
    "σκύλοι": "Ο σκύλος κοιμάται.",
    "thẻ": "Tôi bị mất thẻ.",
    "da nang": "Nhà ở Đà Nẵng.",
    "แมว": "ฉันเลี้ยงแมวสองตัว",
    "강아지가": "강아지를 키워요",
    "食べる": "寿司を食べました",
}


def corpus_of(texts):
    corpus = Corpus()
    for text in texts:
        corpus.extend(analyse(text, [(0, len(text))], [None]))
    return corpus


def counts(corpus, text):
    query = read_query(text, None, now())
    hits = corpus.find(query.terms, query.foreign_stems)
    return np.bincount(hits.unit, hits.count, corpus.size)


def test_a_word_finds_its_other_forms():
    texts = list(dict.fromkeys(INFLECTED.values()))
    corpus = corpus_of(texts)
    for query, text in INFLECTED.items():
        found = counts(corpus, query)
        assert found.any() and texts[found.argmax()] == text, query


def test_a_word_counts_once_and_most_in_the_form_that_was_asked_for():
    exact, inflected = counts(corpus_of(["zwei Häuser", "ein Haus"]), "Häuser")
    assert exact == 1 > inflected > 0


def test_english_is_not_stemmed_as_another_language():
    assert not counts(corpus_of(["The car was parked there."]), "care").any()
    assert not counts(corpus_of(["New car!"]), "Who will care for them?").any()


@pytest.mark.parametrize(
    "expected",
    [
        ["मेरा ऑर्डर नहीं आया।", "कृपया देखें।"],
        ["أين طلبي؟", "لم يصل بعد."],
        ["ฉันชื่อ สมชาย " + "และฉันเลี้ยงแมวสองตัว" * 4, "วันนี้ฝนตก"],
    ],
)
def test_each_script_ends_its_sentences_in_its_own_way(expected):
    text = " ".join(expected)
    assert [text[start:end] for start, end in sentences(text)] == expected
