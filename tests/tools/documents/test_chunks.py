import random

import pytest

from memory import workers
from memory.llm.tokens import count_tokens
from tests.support.pastes import paste
from tools.document import Content
from tools.documents.chunks import chunk
from tools.readers.formats import read

WORDS = ("order", "refund", "late", "parcel", "customer", "invoice", "the", "was", "never", "paid", "again")


def sentence(rng):
    return " ".join(rng.choices(WORDS, k=rng.randrange(5, 25))).capitalize() + "."


def paragraph(rng, sentences=3):
    return " ".join(sentence(rng) for _ in range(sentences))


def texts(content, max_tokens):
    return [content.text[each.start : each.end] for each in chunk(content, max_tokens)]


@pytest.mark.parametrize("seed", range(25))
def test_no_text_is_lost_and_every_chunk_fits(seed):
    rng = random.Random(seed)
    odd = [
        "\n\n# Part\n\n",
        "\n## Item\n",
        "\n",
        "\n\n",
        " " * 900,
        "x" * 700,
        "退款已经完成。" * 40,
        "👩‍🔬" * 30,
    ]
    text = "Start" + "".join(rng.choice([*odd, paragraph(rng, 9), "<|endoftext|>"]) for _ in range(40))
    content, max_tokens = read("markdown", text.encode()), rng.choice([16, 100, 512])
    chunks = chunk(content, max_tokens)
    assert "".join(text[each.start : each.end] for each in chunks) == text
    assert all(0 < each.tokens == count_tokens(text[each.start : each.end]) <= max_tokens for each in chunks)


def test_small_sections_share_a_chunk_and_a_chapter_starts_a_new_one():
    rng = random.Random(1)
    chapters = [
        f"## Chapter {number}\n\n" + "".join(f"### Item\n\n{paragraph(rng)}\n\n" for _ in range(4))
        for number in range(3)
    ]
    content = read("markdown", "".join(chapters).encode())
    assert texts(content, 600) == chapters
    assert all(text.startswith("##") and not text.rstrip().endswith("Item") for text in texts(content, 130))


def test_a_long_paragraph_is_cut_between_sentences():
    assert all(text.rstrip().endswith(".") for text in texts(Content(paragraph(random.Random(1), 200)), 200))


@pytest.mark.parametrize("joint", ["\n\n", "\n", " "])
def test_an_edit_changes_few_chunks_even_without_headings(joint):
    rng = random.Random(joint)
    sentences = [sentence(rng) for _ in range(1200)]
    before = texts(Content(joint.join(sentences)), 400)
    changed = []
    for at in range(50, 650, 60):
        edited = joint.join([*sentences[:at], paragraph(rng, 4), *sentences[at:]])
        changed.append(len(set(texts(Content(edited), 400)) - set(before)))
    assert len(before) > 50
    assert sum(changed) / len(changed) < len(before) / 10


@pytest.mark.parametrize("shape", ["short lines", "spaced digits"])
def test_dense_text_is_not_counted_piece_by_tiny_piece(shape, monkeypatch):
    text, counted = paste(shape, 100_000), []
    monkeypatch.setattr(workers, "SHORT_CHARS", len(text))
    monkeypatch.setattr(
        "tools.documents.chunks.count_tokens", lambda text: counted.append(0) or count_tokens(text)
    )

    pieces = [text[each.start : each.end] for each in chunk(Content(text), 500)]

    assert len(counted) < len(text) / 15
    assert "".join(pieces) == text
    assert max(map(count_tokens, pieces)) <= 500
