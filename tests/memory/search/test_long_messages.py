"""The work that a long text takes is bounded, whatever its shape."""

import numpy as np
import pytest
from sqlmodel import select

from memory.derived.search_index import MessageIndex
from memory.language.sentences import sentences
from memory.llm import tokens
from memory.llm.tokens import count_tokens, split_spans
from memory.search.index import message_units
from memory.search.index.message_units import ENCODED_TOKENS
from memory.search.units import SKETCH, analyse
from tests.memory.search.test_recall import History
from tests.support import sqlite_only
from tests.support.encoders import toy_encoder
from tests.support.pastes import SHAPES, paste


@pytest.mark.parametrize("shape", SHAPES)
def test_cutting_tokenises_a_text_only_a_few_times(shape, monkeypatch):
    text, encoding, read = paste(shape, 30_000), tokens._encoding(), []

    class Counting:
        decode = encoding.decode

        def encode_ordinary(self, text):
            read.append(len(text))
            return encoding.encode_ordinary(text)

    monkeypatch.setattr(tokens, "_encoding", Counting)
    pieces = [text[start:end] for start, end in split_spans(text, 300)]
    assert sum(read) < 4 * len(text)
    assert "".join(pieces) == text
    assert max(map(count_tokens, pieces)) <= 300


@pytest.mark.parametrize("shape", ["short lines", "column of numbers", "short sentences"])
def test_thousands_of_tiny_sentences_are_joined_and_none_is_lost(shape):
    text = paste(shape, 200_000)
    pieces = [text[start:end] for start, end in sentences(text)]
    assert len(pieces) < len(text) / 13
    assert " ".join(pieces).split() == text.split()
    assert max(map(len, pieces[:4000])) <= 5


def test_ligatures_do_not_multiply_the_terms():
    assert len(analyse(paste("ligatures", 1000), [(0, 1000)], [None]).terms) < 1000


async def test_a_long_message_is_analysed_elsewhere_and_found_at_once(database, monkeypatch):
    monkeypatch.setattr(message_units, "analyse", None)  # A worker has its own.
    history = History(database)
    half = paste("csv", 40_000)
    await history.add(f"{half}\nThe parrot is green.\n{half}", index=False)

    assert "The parrot is green." in (await history.search("parrot", 400))[0]
    await history.recall.index("ada")
    assert await database.read(history.recall.job_kind.pending) == []


@sqlite_only
async def test_a_long_message_gets_few_vectors_and_mutes_no_others(database, tmp_path):
    history = History(database, await toy_encoder(tmp_path / "toy", ["car automobile", "boat ship", "river"]))
    half = paste("prose", 200_000)
    await history.add("My car is red.", conversation="old")
    middle = half.replace("tenant", "lodger")
    await history.add(f"{half} {middle} The parrot is green. {half} A boat.", conversation="pasted")

    sketches = await database.read(lambda session: session.exec(select(MessageIndex.sketches)).all())
    lengths = np.frombuffer(b"".join(sketches), SKETCH)["length"]
    assert ENCODED_TOKENS / 2 < lengths.sum() < 1.2 * ENCODED_TOKENS
    # Hundreds of units without vectors have the second word, and only vectors can find the first.
    assert (await history.search("automobile lodger", 1000))[0] == "My car is red."
    assert "A boat." in (await history.search("ship", 200))[0]
    recalled = await history.turn("parrot?", max_tokens=400)
    assert any("The parrot is green." in passage.text for passage in recalled)
