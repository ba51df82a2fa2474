"""What each signal is worth: the ranker is fitted again without it, and scored on the held-out parts.

python -m benchmarks.memory.search.ablation DATA_FOLDER

The figures are the second stage's alone, on the full first stage's candidates and before the rules that
grow hits and drop repeats, so they differ a little from those of `benchmarks.memory.search.retrieval`.
"""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.fit import CUTOFFS, SETS, Sets, gather_examples, signal_names
from benchmarks.memory.search.encoding import add_encoder_options, open_encoder
from benchmarks.memory.search.training import mean_recall, train
from memory.search.coefficients import Weights, shipped

_STEPS = 400


def variants(sets: Sets, bank: Sequence[int]) -> Iterator[tuple[str, Weights]]:
    everything = signal_names(sets, bank)
    fit = partial(train, list(sets.values()), steps=_STEPS)
    yield "Everything", fit(everything)
    yield "Everything, another seed", fit(everything, seed=1)
    for group in dict.fromkeys(name.partition(".")[0] for name in everything):
        yield f"Without `{group}`", fit([name for name in everything if not name.startswith(f"{group}.")])
    yield "Without any token matching", fit([name for name in everything if "tokens" not in name])
    for place in (0, 2, 4, 6):
        yield f"Sinc width {1 / (2 * CUTOFFS[place]):.0f} only", fit(signal_names(sets, [place]))
    alike = [[replace(each, blend=np.float32([1, 0, 0])) for each in examples] for examples in sets.values()]
    one_mode = train(alike, everything, _STEPS).table[:, [0, 0, 0]]
    yield "The same weights for every kind of query", Weights(everything, one_mode)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--kinds", nargs="+", choices=list(SETS), default=list(SETS))
    add_encoder_options(parser)
    options = parser.parse_args()
    encoder = open_encoder(options)
    for kind in options.kinds:
        fitted, held_out = (
            gather_examples(options.data, kind, part, encoder) for part in ("fitted", "held_out")
        )
        names = [name for name in held_out if len(held_out[name]) > 20]
        bank = [int(np.abs(np.array(CUTOFFS) - cutoff).argmin()) for cutoff in shipped(kind).cutoffs]
        print(f"\n| Recall within 1,000 tokens | {' | '.join(names)} |\n|---|{'--:|' * len(names)}")
        for label, weights in variants(fitted, bank):
            cells = (f"{100 * mean_recall(weights, held_out[name]):.1f}" for name in names)
            print(f"| {label} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
