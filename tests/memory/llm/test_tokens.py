import random

import pytest

from memory.llm.tokens import clip, clip_middle, count_tokens, split_spans
from tests.support.prose import prose


@pytest.mark.parametrize("seed", range(20))
def test_spans_fit_and_cover_the_text(seed):
    rng = random.Random(seed)
    text, limit = prose(rng, rng.randint(1, 2000)), rng.randint(5, 300)
    pieces = [text[start:end] for start, end in split_spans(text, limit)]
    assert "".join(pieces) == text
    assert max(map(count_tokens, pieces)) <= limit
    assert count_tokens(clip(text, limit)) <= limit
    assert count_tokens(clip_middle(text, limit)) <= limit


def test_a_clipped_paste_keeps_both_ends():
    clipped = clip_middle("Check this log. " + "line after line. " * 2000 + "What went wrong?", 60)
    assert clipped.startswith("Check this log.")
    assert clipped.endswith("What went wrong?")


def test_text_that_breaks_the_tokenizer_is_counted():
    assert count_tokens("<|endoftext|>") == 7
    assert 1000 < count_tokens(" " * 1_000_000 + "a") < 20_000
