"""Scoring token vectors against a query, including spectral scoring, which matches at several widths.

Spectral scoring treats a text's token vectors as a signal along its length, and filters that signal.
It follows arXiv 2605.24764. Convolution is linear, so the filters run over the tokens' scores against the
query, which are single numbers, and not over the vectors.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from memory.search.encoder import DIMENSIONS, MAX_TOKENS, Floats, Ints

_TOKENS_AT_ONCE = 128


@lru_cache(maxsize=256)
def low_pass(cutoff: float) -> Floats:
    """Return a Hamming-windowed sinc kernel that sums to 1 and is about `1 / (2 * cutoff)` tokens wide.

    `cutoff` is in cycles a token. At 0.5 the kernel passes everything; towards 0 it becomes the mean.
    """
    reach = int(np.ceil(1 / cutoff))
    kernel = np.sinc(2 * cutoff * np.arange(-reach, reach + 1)) * np.hamming(2 * reach + 1)
    return np.asarray(kernel / kernel.sum(), np.float32)


def smooth(signal: Floats, kernel: Floats) -> Floats:
    reach = len(kernel) // 2
    return np.asarray(np.convolve(signal, kernel)[reach : reach + len(signal)], np.float32)


def token_scores(codes: NDArray[np.uint8], queries: Floats) -> Floats:
    """Return the cosine of each query vector (rows) with each token's signs (columns)."""
    scores = np.empty((len(codes), len(queries)), np.float32)
    columns = np.ascontiguousarray(queries.T) * np.float32(2 / np.sqrt(DIMENSIONS))
    # In pieces that stay in the processor's cache once they are unpacked.
    for at in range(0, len(codes), _TOKENS_AT_ONCE):
        bits = np.unpackbits(codes[at : at + _TOKENS_AT_ONCE], axis=1).astype(np.float32)
        np.matmul(bits, columns, out=scores[at : at + _TOKENS_AT_ONCE])
    return np.asarray(np.ascontiguousarray(scores.T) - columns.sum(axis=0)[:, None] / 2)


def best_matches(scores: Floats, lengths: Ints, coherence: Floats, cutoffs: Sequence[float]) -> list[Floats]:
    """Return, for each cut-off, each text's best cosine between the query and its filtered token vectors.

    `scores` holds the cosine of every token, text after text. A filtered vector's length is estimated
    from `coherence`, the mean cosine between a text's tokens; that is exact for one token and for the mean.
    """
    present = np.arange(lengths.max()) < lengths[:, None]
    width = present.shape[1]
    signal = np.zeros(present.shape, np.float32)
    signal[present] = scores
    beyond_end = np.where(present, np.float32(0), np.float32(-np.inf))
    matches = []
    for cutoff in cutoffs:
        taps, energy, overlap = _filter_tables(cutoff)
        norms = np.sqrt(energy[lengths - 1, :width] + coherence[:, None] * overlap[lengths - 1, :width])
        matches.append((signal @ taps[:width, :width] / norms + beyond_end).max(axis=1))
    return matches


@lru_cache(maxsize=32)
def _filter_tables(cutoff: float) -> tuple[Floats, Floats, Floats]:
    """Return the filter as a matrix, and two tables for estimating a filtered vector's length.

    The tables are indexed by a text's length and a place in it. Over the taps that fall inside the text,
    the first sums each tap's square, and the second the products of different taps.
    """
    kernel, places = low_pass(cutoff), np.arange(MAX_TOKENS)
    taps = np.pad(kernel, MAX_TOKENS)[MAX_TOKENS + len(kernel) // 2 + places - places[:, None]]
    taps[np.abs(taps) < 1e-9] = 0
    energy = (taps**2).cumsum(axis=0)
    return (
        taps,
        energy + np.float32(1e-12),
        np.where(places <= places[:, None], taps.cumsum(axis=0) ** 2 - energy, 0),
    )


def mean_match(scores: Floats, lengths: Ints, coherence: Floats) -> Floats:
    """Return each text's cosine between the query and the mean of its token vectors."""
    totals = np.add.reduceat(scores, np.cumsum(lengths) - lengths)
    return np.asarray(totals / np.sqrt(lengths + coherence * lengths * (lengths - 1)), np.float32)


def coherence_of(signs: Floats) -> float:
    """Return the mean cosine between different rows of a matrix of +1 and -1."""
    count, dimensions = signs.shape
    pairs = float((signs.sum(axis=0) ** 2).sum()) / dimensions - count
    return max(pairs / (count * (count - 1)), 0.0) if count > 1 else 0.0
