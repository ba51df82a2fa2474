"""What each group of signals is worth: the ranker is fitted again without it, and scored.

python -m benchmarks.memory.search.ablation DATA_FOLDER [--keywords-only] [--cross-validate]

It scores on the held-out parts. To choose signals, use --cross-validate, which reads only the fitted parts.
The figures are the second stage's alone, on the full first stage's candidates and before the rules that
grow hits and drop repeats, so they differ a little from those of `benchmarks.memory.search.retrieval`.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.fit import SETS, Sets, gather_examples, signal_names
from benchmarks.memory.search.encoding import add_encoder_options, open_encoder
from benchmarks.memory.search.examples import Example
from benchmarks.memory.search.training import recalls, train
from memory.search.coefficients import TextKind

_FOLDS = 3
_MIN_EXAMPLES = 20
_SPECTRAL_WIDTHS = (1, 3, 8)


def variants(sets: Sets) -> Iterator[tuple[str, list[str]]]:
    """Yield each row's label and its signals."""
    everything = signal_names(sets)
    yield "Everything", everything
    for group in dict.fromkeys(name.partition(".")[0] for name in everything):
        yield f"Without `{group}`", [name for name in everything if not name.startswith(f"{group}.")]
    if "tokens.match" in everything:
        spectral = signal_names(sets, _SPECTRAL_WIDTHS)
        yield "With spectral scoring", spectral
        yield "With spectral scoring, without `tokens`", [name for name in spectral if name != "tokens.match"]


def folds(sets: Sets) -> Iterator[tuple[Sets, Sets]]:
    """Yield examples to fit on and examples to score, so that each example is scored once."""
    placed = {
        name: list(zip(examples, _fold_numbers(examples), strict=True)) for name, examples in sets.items()
    }
    for fold in range(_FOLDS):
        yield (
            {name: [each for each, own in pairs if own != fold] for name, pairs in placed.items()},
            {name: [each for each, own in pairs if own == fold] for name, pairs in placed.items()},
        )


def _fold_numbers(examples: Sequence[Example]) -> list[int]:
    """Keep each chat or document in one fold, unless the set has too few of them."""
    names = list(dict.fromkeys(each.collection for each in examples))
    if len(names) < _FOLDS:
        return [place % _FOLDS for place in range(len(examples))]
    return [names.index(each.collection) % _FOLDS for each in examples]


def mean_recalls(
    splits: Sequence[tuple[Sets, Sets]], signals: Sequence[str], kind: TextKind
) -> dict[str, float]:
    """Fit on the first part of each split, and return each set's recall over the second parts."""
    found = defaultdict(list)
    for fitted, scored in splits:
        weights = train(list(fitted.values()), signals, kind)
        for name, examples in scored.items():
            found[name] += recalls(weights, examples)
    return {name: float(np.mean(each)) for name, each in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--kinds", nargs="+", choices=list(SETS), default=list(SETS))
    parser.add_argument("--keywords-only", action="store_true", help="the ranker that has no vectors")
    parser.add_argument("--cross-validate", action="store_true", help="three folds of the fitted parts")
    add_encoder_options(parser)
    options = parser.parse_args()
    encoder = None if options.keywords_only else open_encoder(options)
    for kind in options.kinds:
        fitted = gather_examples(options.data, kind, "fitted", encoder, _SPECTRAL_WIDTHS)
        if options.cross_validate:
            splits = list(folds(fitted))
        else:
            splits = [(fitted, gather_examples(options.data, kind, "held_out", encoder, _SPECTRAL_WIDTHS))]
        names = [name for name, examples in fitted.items() if len(examples) >= _MIN_EXAMPLES]
        print(f"\n| Recall within 1,000 tokens | {' | '.join(names)} |\n|---|{'--:|' * len(names)}")
        for label, signals in variants(fitted):
            means = mean_recalls(splits, signals, kind)
            print(f"| {label} | {' | '.join(f'{100 * means[name]:.1f}' for name in names)} |", flush=True)


if __name__ == "__main__":
    main()
