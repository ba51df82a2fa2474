"""Fit the ranker's weights, and write the coefficients that ship.

python -m benchmarks.fit DATA_FOLDER [--spectral] [--commercial]
"""

import argparse
import json
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.datasets import Chat, Text
from benchmarks.memory.search.encoding import add_encoder_options, open_encoder
from benchmarks.memory.search.evidence import Part, collections, scored
from benchmarks.memory.search.examples import Example, IndexedCollection
from benchmarks.memory.search.service_chats import service_chats
from benchmarks.memory.search.training import loss, recalls, train
from benchmarks.memory.search.variants import as_chat, look_ups, meeting_chat
from memory.search.coefficients import COEFFICIENTS_FILE, SPECTRAL, TextKind, Weights
from memory.search.encoder import Encoder

Sets = Mapping[str, Sequence[Example]]

SETS: dict[TextKind, tuple[str, ...]] = {
    "turns": ("locomo", "beam", "ticket-chats"),
    "documents": ("covidqa", "policyqa", "cmrc", "tickets"),
    "transcripts": ("qmsum",),
}
SPECTRAL_WIDTHS = (1, 2, 3, 5, 8, 15, 30)
"""The filters to choose from, in tokens."""

_QUESTIONS_PER_DOCUMENT = {"policyqa": 60, "cmrc": 300}
_LOOK_UPS_PER_CHAT = 25
_NOT_COMMERCIAL = ("locomo", "beam")
_MEETINGS_AS_CHATS = 6


def material(data: Path, names: Sequence[str], part: Part) -> Iterator[tuple[str, Chat | Text]]:
    for name in names:
        for collection in collections(data, name, part):
            questions = scored(collection)
            count = min(len(questions), _QUESTIONS_PER_DOCUMENT.get(name, len(questions)))
            yield name, replace(collection, questions=random.Random(0).sample(questions, count))


def commercial_chats(data: Path, part: Part) -> Iterator[tuple[str, Chat | Text]]:
    """Yield chats to fit on whose licences allow commercial use."""
    yield from material(data, [name for name in SETS["turns"] if name not in _NOT_COMMERCIAL], part)
    yield from (("sgd", chat) for chat in service_chats(data))
    yield from ((name, as_chat(text)) for name, text in material(data, ["covidqa"], part))
    yield from (
        ("qmsum", meeting_chat(text)) for text in collections(data, "qmsum", part)[:_MEETINGS_AS_CHATS]
    )


def gather_examples(
    data: Path,
    kind: TextKind,
    part: Part,
    encoder: Encoder | None,
    spectral_widths: Sequence[int] = (),
    commercial: bool = False,
) -> Sets:
    """Return each set's examples. With an encoder, questions that it cannot read are left out."""
    sets: dict[str, list[Example]] = {}
    chosen = list(
        commercial_chats(data, part) if commercial and kind == "turns" else material(data, SETS[kind], part)
    )
    if kind == "turns" and not encoder:
        # The only labelled Chinese is in documents.
        chosen += [(name, as_chat(text)) for name, text in material(data, ["cmrc"], part)]
    for name, collection in chosen:
        indexed = IndexedCollection(collection, encoder)
        asked = {name: collection.questions}
        if name in ("locomo", "beam", "sgd"):
            asked["look-ups"] = look_ups(collection, _LOOK_UPS_PER_CHAT).questions
        for group, questions in asked.items():
            examples = (indexed.example(question, spectral_widths) for question in questions)
            sets.setdefault(group, []).extend(
                each for each in examples if not encoder or "mean.cosine" in each.signals
            )
    return {name: examples for name, examples in sets.items() if examples}


def signal_names(sets: Sets, spectral_widths: Sequence[int] = ()) -> list[str]:
    """Return the signals that get a weight, including the spectral filters of these widths."""
    names = next(iter(sets.values()))[0].signals
    filters = [f"{SPECTRAL}{width}" for width in spectral_widths]
    return [name for name in names if not name.startswith(("level.", SPECTRAL))] + filters


def choose_widths(sets: Sets, kind: TextKind) -> list[int]:
    """Choose three spectral filters: width 1, and the narrow and the wide one that leave the least loss."""

    def cost(widths: list[int]) -> float:
        weights = train(list(sets.values()), signal_names(sets, widths), kind)
        return sum(loss(weights, examples) for examples in sets.values())

    return min(
        ([1, narrow, wide] for narrow in SPECTRAL_WIDTHS[1:4] for wide in SPECTRAL_WIDTHS[4:]), key=cost
    )


def fit(data: Path, kind: TextKind, encoder: Encoder, spectral: bool, commercial: bool) -> dict[str, Weights]:
    fitted: dict[str, Weights] = {}
    for name, used in (("with_vectors", encoder), ("keywords_only", None)):
        sets = gather_examples(data, kind, "fitted", used, SPECTRAL_WIDTHS if spectral else (), commercial)
        if used:
            # Its questions all name their article's title, which would make headings outweigh meaning.
            sets = {group: examples for group, examples in sets.items() if group != "cmrc"}
        widths = choose_widths(sets, kind) if used and spectral else []
        weights = train(list(sets.values()), signal_names(sets, widths), kind)
        print(kind, name, {group: f"{np.mean(recalls(weights, each)):.1%}" for group, each in sets.items()})
        fitted[name] = {signal: round(weight, 3) for signal, weight in weights.items()}
    return fitted


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--output", type=Path, default=COEFFICIENTS_FILE)
    parser.add_argument("--spectral", action="store_true", help="also weigh three spectral filters")
    parser.add_argument("--commercial", action="store_true", help="leave out LoCoMo and BEAM")
    add_encoder_options(parser)
    options = parser.parse_args()
    encoder = open_encoder(options)
    coefficients = {
        kind: fit(options.data, kind, encoder, options.spectral, options.commercial) for kind in SETS
    }
    options.output.write_text(json.dumps(coefficients, indent=1) + "\n")


if __name__ == "__main__":
    main()
