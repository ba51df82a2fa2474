"""Recognising text that was copied from another: a run of its words, or one of its codes."""

from collections.abc import Callable, Iterable

import numpy as np
import regex
from numpy.typing import NDArray

from memory.language.scripts import UNSPACED
from memory.language.terms import fold, hashed, identifiers_of, terms_of, words_of

Hashes = NDArray[np.uint64]

_RUN_WORDS = 6
_UNSPACED_CHARACTERS_A_WORD = 2
_STRETCH_CHARS = 20_000
_OVERLAP_CHARS = 200
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_IS_UNSPACED = regex.compile(f"[{UNSPACED}]")
_CODE = regex.compile(r"#(?!\d\d?0+$|[\d.:/-]{0,4}$|(?:19|20)\d\d-\d\d-\d\d$)(?=.*@|(?:\D*\d){4}).{5,}")


class QuoteHashes:
    """The hashes of every run of words and every code in some texts."""

    def __init__(self, texts: Iterable[str]) -> None:
        stretches = (
            text[start : start + _STRETCH_CHARS + _OVERLAP_CHARS]
            for text in texts
            for start in range(0, len(text), _STRETCH_CHARS)
        )
        self._hashes = np.sort(np.concatenate([_hashes_of(""), *map(_hashes_of, stretches)]))

    def is_quoted_in(self, text: str, others: Callable[[], Iterable[str]]) -> bool:
        """Return whether `text` shares a run or a code with these texts that is not also in `others`.

        `others` is called only if something is shared.
        """
        if not len(self._hashes):
            return False
        shared = self._shared_with(_hashes_of(text))
        return bool(len(shared)) and len(QuoteHashes(others())._shared_with(shared)) < len(shared)

    def _shared_with(self, hashes: Hashes) -> Hashes:
        """Return those of the given hashes that these texts have too."""
        if not len(self._hashes):
            return self._hashes
        places = self._hashes.searchsorted(hashes).clip(max=len(self._hashes) - 1)
        return np.compress(self._hashes[places] == hashes, hashes)


def _hashes_of(text: str) -> Hashes:
    """Return the hashes of a text's runs of words and of its codes."""
    folded = fold(text)
    words = words_of(folded)
    terms = terms_of(words).astype(np.uint64)
    # Two hashes of 32 bits, since a long document would collide with one.
    codes = [
        hashed(code) << 32 | hashed(code[::-1]) for code in identifiers_of(folded) if _CODE.fullmatch(code)
    ]
    runs = _run_hashes(terms, _RUN_WORDS)
    if _IS_UNSPACED.search(folded):
        is_spaced = np.array([not _IS_UNSPACED.match(word) for word in words])
        all_spaced = np.convolve(is_spaced, np.ones(_RUN_WORDS))[_RUN_WORDS - 1 : len(words)] == _RUN_WORDS
        runs = np.concatenate(
            [runs[all_spaced], _run_hashes(terms, _RUN_WORDS * _UNSPACED_CHARACTERS_A_WORD)]
        )
    return np.concatenate([runs, np.array(codes, np.uint64)])


def _run_hashes(terms: Hashes, length: int) -> Hashes:
    """Return a hash of each `length` terms in a row."""
    hashes = np.zeros(max(len(terms) - length + 1, 0), np.uint64)
    for offset in range(length):
        hashes = hashes * _MIXER + terms[offset : offset + len(hashes)]
    return hashes
