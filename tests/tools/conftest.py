import random

import pytest

from tests.support.prose import prose


@pytest.fixture
def chapters():
    """`chapters("a fact", "", "another")` is Markdown with that planted in each chapter of filler."""

    def write(*facts, words=500, language="english"):
        def filler(number, paragraph):
            return prose(random.Random(f"{number}.{paragraph}"), words // 4, language)

        return "".join(
            f"# {number}. Chapter\n\n{filler(number, 1)}\n\n{filler(number, 2)}\n\n"
            f"{fact}\n\n{filler(number, 3)}\n\n{filler(number, 4)}\n\n"
            for number, fact in enumerate(facts, 1)
        )

    return write
