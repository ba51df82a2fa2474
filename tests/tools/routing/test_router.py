"""These show that routing works at all. Its accuracy is measured by benchmarks/tools/routing_wordings.py."""

import asyncio
import random
from typing import get_args

import pytest

from tools.routing.forms import KINDS, labelled_messages
from tools.routing.meaning import MeaningReader, preparing_heads
from tools.routing.router import route
from tools.routing.routes import QuestionKind

QUESTIONS = {
    "look_up": ["how many days' notice must I give?", "Chi paga le riparazioni?", "退款需要幾個工作天？"],
    "summary": ["tldr pls", "gist?", "walk me through it", "worum geht's?", "Riassumi questo documento"],
    "review": ["should i sign?", "any red flags?", "what am I on the hook for", "Moet ik dit tekenen?"],
    "count": ["How many customers complained about noise?", "有多少筆投訴？"],
    "list": ["¿qué plazos hay en total?", "Pull out every date"],
    "occurrences": ["How many times is OAuth mentioned?"],
    "key_information": ["Extract the key information from this paper."],
    "contradictions": ["Does the report contradict itself?"],
    "topic": ["Tell me everything it says about parking."],
    "development": ["How does his view change over time?"],
    "compound": ["What is the fee, and who may waive it?", "Summarise the log and count the refunds"],
    "changes": ["what changed between these two drafts?"],
    "calculation": ["What's the average amount per region?"],
}


@pytest.mark.parametrize("kind", get_args(QuestionKind))
def test_each_kind_is_recognised(reader, kind):
    routed = {question: route(reader, question).intent for question in QUESTIONS[kind]}
    assert routed == dict.fromkeys(QUESTIONS[kind], kind)


@pytest.mark.parametrize(
    ("question", "phrase"),
    [
        ("How often does ‘Buyer’s risk’ occur?", "Buyer’s risk"),
        ("Wie oft kommt „Miete“ vor?", "Miete"),
        ("Combien de fois apparaît « bail » ?", "bail"),
        ("「訂金」出現了幾次？", "訂金"),
        ("How many times does the contract use the word hereby?", "hereby"),
        ("How many times does C++ appear?", "C++"),
        ("How often do backups occur?", None),
    ],
)
def test_the_words_to_count(reader, question, phrase):
    assert route(reader, question).phrase == phrase


@pytest.mark.parametrize(
    ("question", "details"),
    [
        ("How many tickets are about parking?", {"subject": "parking", "counted": "records"}),
        ("How many remedies does this paper mention?", {"subject": "remedies", "counted": "things"}),
        ("How many times did someone apologise?", {"counted": "events"}),
        ("How many tickets don't mention parking?", {"is_negated": True}),
        ("Quante pagine ha questo documento?", {"unit": "page"}),
        ("how many chapters does the novel have", {"unit": "chapter"}),
    ],
)
def test_the_details_of_a_count(reader, question, details):
    chosen = route(reader, question)
    assert {name: getattr(chosen, name) for name in details} == details


def test_the_text_decides_an_unclear_how_many(reader):
    question = "How many penalties are there?"
    assert route(reader, question, ["A penalty applies. " * 5]).intent == "count"
    assert route(reader, question, ["The law sets 41 penalties. The penalties vary."]).intent == "look_up"


def test_every_form_has_examples():
    assert set(KINDS) <= {each.form for each in labelled_messages()}


def test_any_text_can_be_routed(reader):
    scraps = [*"\"“”'|[]?？:\n ٣é́😀\u200b", "and ", "how many ", "总结", "กี่", "x" * 300]
    rng = random.Random(0)
    for text in ["", " ", *("".join(rng.choices(scraps, k=rng.randrange(12))) for _ in range(40))]:
        for each in (reader, MeaningReader(None)):
            chosen = route(each, text)
            assert chosen.phrase is None or chosen.phrase.strip()


@pytest.mark.parametrize(
    ("question", "kinds"),
    [
        ("give me the gist and count the angry emails", ["summary", "count"]),
        ("Summarise this and count the refunds", ["summary", "count"]),
        ("How many parcels were lost? Who is the carrier?", ["count", "look_up"]),
        ("In section 4, how long does a repair take?", []),
    ],
)
def test_the_parts_of_a_question(reader, question, kinds):
    for each in (reader, MeaningReader(None)):
        assert list(route(each, question).parts.values()) == kinds


async def test_a_start_does_not_wait_for_the_heads_and_a_stop_ends_their_fitting(tmp_path, monkeypatch):
    monkeypatch.setattr("tools.routing.meaning.CLASSIFIERS", tmp_path)
    monkeypatch.setattr("tools.routing.meaning._heads", heads := {})
    async with preparing_heads(None):
        await asyncio.sleep(0)
    assert not heads
