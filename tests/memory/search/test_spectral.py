import numpy as np
import pytest

from memory.key_info.cache import KeyInfoCache
from memory.messages.log import MessageLog, NewMessage
from memory.search.coefficients import Coefficients, shipped
from memory.search.encoder import DIMENSIONS, unit_length
from memory.search.ranking import ranker
from memory.search.recall import Recall
from memory.search.spectral import best_matches, coherence_of, low_pass, mean_match, token_scores
from tests.support.encoders import toy_encoder

CUTOFFS = [1 / 4, 1 / 10, 1 / 16, 1 / 60]


def gain(kernel, frequencies):
    return np.abs(np.exp(-2j * np.pi * np.outer(frequencies, np.arange(len(kernel)))) @ kernel)


@pytest.fixture
def texts():
    """Three texts' token signs, which share a topic within each text, and a query."""
    random = np.random.default_rng(1)
    signs = [
        np.sign(random.normal(size=(n, DIMENSIONS)) + random.normal(size=DIMENSIONS)) for n in (1, 7, 40)
    ]
    query = unit_length(signs[2][20:23].sum(axis=0))
    scores = token_scores(np.packbits(np.concatenate(signs) > 0, axis=1), query[None])[0]
    return signs, query, (scores, np.array([1, 7, 40]), np.array(list(map(coherence_of, signs)), np.float32))


@pytest.mark.parametrize("cutoff", CUTOFFS)
def test_a_kernel_passes_what_is_below_its_cutoff_and_stops_what_is_above(cutoff):
    kernel = low_pass(cutoff)
    assert kernel == pytest.approx(kernel[::-1])
    assert gain(kernel, [0]) == pytest.approx(1)
    assert gain(kernel, np.linspace(0, cutoff / 4)).min() > 0.95
    assert gain(kernel, [cutoff]) == pytest.approx(0.5, abs=0.05)
    assert gain(kernel, np.linspace(2 * cutoff, 0.5)).max() < 0.02


def test_the_narrowest_kernel_passes_everything():
    assert gain(low_pass(0.5), np.linspace(0, 0.5)) == pytest.approx(1, abs=1e-6)


def test_width_one_is_token_matching(texts):
    signs, query, signal = texts
    [match] = best_matches(*signal, [0.5])
    assert match == pytest.approx([(unit_length(each) @ query).max() for each in signs], abs=1e-5)


def test_the_widest_filter_is_the_mean(texts):
    signs, query, signal = texts
    means = [unit_length(each.mean(axis=0)) @ query for each in signs]
    assert mean_match(*signal) == pytest.approx(means, abs=1e-5)
    assert best_matches(*signal, [1 / 4000])[0] == pytest.approx(means, abs=1e-3)


@pytest.mark.parametrize("cutoff", CUTOFFS)
def test_filtering_scores_is_close_to_filtering_vectors(texts, cutoff):
    signs, query, signal = texts
    kernel = low_pass(cutoff)
    filtered = [
        np.apply_along_axis(np.convolve, 0, each, kernel)[len(kernel) // 2 :][: len(each)] for each in signs
    ]
    expected = [(unit_length(each) @ query).max() for each in filtered]
    assert best_matches(*signal, [cutoff])[0] == pytest.approx(expected, abs=0.04)


def test_a_phrase_matches_best_at_its_own_width(texts):
    token, phrase, wide = (match[2] for match in best_matches(*texts[2], [1 / 2, 1 / 6, 1 / 60]))
    assert phrase > max(token, wide)


def test_the_shipped_rankers_run_no_filter():
    assert [shipped(kind).spectral_widths for kind in ("turns", "documents", "transcripts")] == [[], [], []]


async def test_a_filter_with_a_weight_ranks_by_words_that_stand_together(database, tmp_path, monkeypatch):
    encoder = await toy_encoder(tmp_path / "toy", ["red crimson", "car auto", "tree", "road", "sky", "hill"])
    together, apart = "crimson auto tree road sky hill", "crimson tree road sky hill auto"
    weights = Coefficients(with_vectors={"spectral.2": 1.0}, keywords_only={})
    monkeypatch.setattr(ranker, "shipped", lambda kind: weights)
    log, recall = MessageLog(database, KeyInfoCache(database)), Recall(database, encoder)
    texts = [apart, together, "auto hill sky road tree crimson"]
    await log.import_messages("ada", "c", [NewMessage(f"m{n}", "user", text) for n, text in enumerate(texts)])
    await recall.index("ada")

    best, second, _ = await recall.search("ada", "red car", 100)

    assert best.text == together
    assert second.score < 0.9
