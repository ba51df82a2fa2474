"""Fit the ranker's weights and its filters' cut-offs, and write the coefficients that ship.

python -m benchmarks.fit DATA_FOLDER
"""

import argparse
import json
import random
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from benchmarks.datasets import Chat, Text
from benchmarks.memory.search.encoding import add_encoder_options, open_encoder
from benchmarks.memory.search.evidence import Part, collections, scored
from benchmarks.memory.search.examples import Example, Indexed
from benchmarks.memory.search.training import loss, mean_recall, train
from benchmarks.memory.search.variants import as_chat, look_ups
from memory.search.coefficients import COEFFICIENTS_FILE, Kind
from memory.search.encoder import Encoder

Sets = Mapping[str, Sequence[Example]]

SETS: dict[Kind, tuple[str, ...]] = {
    "turns": ("locomo", "beam"),
    "documents": ("covidqa", "policyqa", "qmsum", "cmrc"),
}
CUTOFFS = (1 / 2, 1 / 4, 1 / 6, 1 / 10, 1 / 16, 1 / 30, 1 / 60)
"""The filters to choose from: about 1, 2, 3, 5, 8, 15 and 30 tokens wide."""

_QUESTIONS_PER_DOCUMENT = {"policyqa": 60, "cmrc": 300}
_LOOK_UPS_PER_CHAT = 25
_SEARCH_STEPS = 200


def material(data: Path, kind: Kind, part: Part) -> Iterator[tuple[str, Chat | Text]]:
    for name in SETS[kind]:
        for collection in collections(data, name, part):
            questions = scored(collection)
            count = min(len(questions), _QUESTIONS_PER_DOCUMENT.get(name, len(questions)))
            yield name, replace(collection, questions=random.Random(0).sample(questions, count))


def gather_examples(data: Path, kind: Kind, part: Part, encoder: Encoder | None) -> Sets:
    """With an encoder, only the questions that it can read, and signals for every one of `CUTOFFS`."""
    sets: dict[str, list[Example]] = {}
    chosen = list(material(data, kind, part))
    if kind == "turns" and not encoder:
        chosen += [
            ("cmrc", as_chat(text)) for name, text in material(data, "documents", part) if name == "cmrc"
        ]
    for name, collection in chosen:
        indexed = Indexed(collection, encoder)
        asked = {name: collection.questions}
        if name in SETS["turns"]:
            asked["look-ups"] = look_ups(collection, _LOOK_UPS_PER_CHAT).questions
        for group, questions in asked.items():
            examples = (indexed.example(question, CUTOFFS) for question in questions)
            sets.setdefault(group, []).extend(
                each for each in examples if not encoder or "mean.cosine" in each.signals
            )
    return {name: examples for name, examples in sets.items() if examples}


def signal_names(sets: Sets, bank: Sequence[int] = ()) -> list[str]:
    """What the ranker weighs, with the filters at these places of `CUTOFFS`."""
    names = next(iter(sets.values()))[0].signals
    filters = [f"spectral.{place}" for place in bank]
    return [name for name in names if not name.startswith(("level.", "spectral."))] + filters


def fit_bank(sets: Sets) -> list[int]:
    """Width 1, and two wider filters whose cut-offs are moved in turn to where the loss is least."""

    def cost(bank: list[int]) -> float:
        weights = train(list(sets.values()), signal_names(sets, bank), _SEARCH_STEPS)
        return sum(loss(weights, examples) for examples in sets.values())

    bank = [0, 2, 5]
    for moving, places in ((1, range(1, 4)), (2, range(4, len(CUTOFFS)))):
        bank = min(([*bank[:moving], place, *bank[moving + 1 :]] for place in places), key=cost)
    return bank


def fit(data: Path, kind: Kind, encoder: Encoder) -> Mapping[str, object]:
    fitted: dict[str, object] = {}
    for name, used in (("with_vectors", encoder), ("keywords_only", None)):
        sets = gather_examples(data, kind, "fitted", used)
        bank = fit_bank(sets) if used else []
        weights = train(list(sets.values()), signal_names(sets, bank))
        print(
            kind, name, {group: f"{mean_recall(weights, examples):.1%}" for group, examples in sets.items()}
        )
        # The product computes the chosen filters only, and numbers them from 0.
        numbered = {f"spectral.{place}": f"spectral.{number}" for number, place in enumerate(bank)}
        fitted.setdefault("cutoffs", [round(CUTOFFS[place], 5) for place in bank])
        fitted[name] = {
            numbered.get(signal, signal): [round(weight, 3) for weight in row]
            for signal, row in zip(weights.signals, weights.table.tolist(), strict=True)
        }
    return fitted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--output", type=Path, default=COEFFICIENTS_FILE)
    add_encoder_options(parser)
    options = parser.parse_args()
    encoder = open_encoder(options)
    text = json.dumps({kind: fit(options.data, kind, encoder) for kind in SETS}, indent=1)
    a_row_to_a_line = re.sub(r"\[[^]]*]", lambda row: "".join(row[0].split()), text)
    options.output.write_text(a_row_to_a_line + "\n")


if __name__ == "__main__":
    main()
