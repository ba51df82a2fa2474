import tomllib
from importlib.resources import files
from string import Formatter

import pytest

from memory.language.identification import _NAMES
from tools.answers import fixed_sentences
from tools.answers.fixed_sentences import fixed_sentence, why_unreadable
from tools.tables.problems import MESSAGES

QUESTIONS = {
    "ar": "كم عدد الطلبات؟",
    "de": "wie viele Beschwerden?",
    "en": "how many orders?",
    "es": "¿cuántos pedidos hay?",
    "fr": "résume ça",
    "hi": "कितने ऑर्डर हैं?",
    "id": "ada berapa pesanan?",
    "it": "quanti ordini ci sono?",
    "ja": "注文は何件？",
    "ko": "주문이 몇 개야?",
    "nl": "hoeveel klachten zijn er?",
    "pl": "ile jest zamówień?",
    "pt": "o que mudou?",
    "ru": "сколько заказов?",
    "th": "มีกี่คำสั่งซื้อ",
    "tr": "kaç sipariş var?",
    "uk": "скільки замовлень?",
    "vi": "có bao nhiêu đơn hàng?",
    "zh": "有多少订单？",
}


def sentences(language):
    return tomllib.loads((files(fixed_sentences) / f"{language}.toml").read_text("utf-8"))


def placeholders(by_name):
    return {name: {part[1] for part in Formatter().parse(text) if part[1]} for name, text in by_name.items()}


@pytest.mark.parametrize("language", sorted(_NAMES.keys() - {"en"}))
def test_every_language_has_every_sentence_with_the_same_placeholders(language):
    expected = placeholders(sentences("en")) | {"why_in_column": {"column", "table", "problem"}}
    expected |= {f"why_{name}": names - {"kind"} for name, names in placeholders(MESSAGES).items()}
    expected |= {f"why_{name}_document": set() for name in ("damaged", "encrypted", "empty")}
    expected |= {
        f"why_{name}": {"message"} for name in ("unsupported_format", "scanned_document", "too_large")
    }
    assert placeholders(sentences(language)) == expected


@pytest.mark.parametrize("language", _NAMES)
def test_a_short_question_gets_the_sentence_of_its_language(language):
    assert fixed_sentence("no_answer", QUESTIONS[language]) == sentences(language)["no_answer"]


@pytest.mark.parametrize(
    "question",
    [
        "Who is Nguyễn Văn An?",
        "sales in Côte d'Ivoire",
        "Who is Иван Петров?",
        "Vad lovade du mig förra veckan?",
        "",
    ],
)
def test_foreign_names_and_other_languages_get_english(question):
    assert fixed_sentence("no_answer", question) == sentences("en")["no_answer"]


def test_a_translated_reason_keeps_the_limit_that_the_message_names():
    message = "A file may be at most 64 MB."
    assert (
        why_unreadable("too_large", message, QUESTIONS["es"]) == f"El archivo supera un límite. ({message})"
    )
    assert why_unreadable("too_large", message, QUESTIONS["en"]) == message
