"""Fit the table of typical questions and their answers on PolicyQA's fitted half, and write it.

python -m benchmarks.memory.search.associations DATA_FOLDER [--new-wordings]

PolicyQA asks the same questions of many policies. With --new-wordings nothing is written. Instead, each
held-out question is ranked with a table that was fitted without any question of the same wording.
"""

import argparse
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks.memory.search.encoding import add_encoder_options, open_encoder
from benchmarks.memory.search.evidence import Part, collections, scored
from benchmarks.memory.search.examples import Example, IndexedCollection
from benchmarks.memory.search.training import contrast
from memory.search.associations import ASSOCIATIONS_FILE, Associations, sentence_vectors
from memory.search.coefficients import shipped
from memory.search.encoder import Encoder, Floats, unit_length
from memory.search.query import read_query
from memory.store.tables import now

_QUESTIONS = 64
_CLUSTERING_ROUNDS = 15
_TEMPERATURE = 0.4
"""The ranker's scores are scaled by this while fitting, as they are too sure for such vague questions."""
_DECAY = 1e-4
_STEPS, _STEP_SIZE, _MOMENTUM = 40, 200, 0.8
_FOLDS = 5


@dataclass(frozen=True, slots=True)
class Asked:
    """A question, with its vector, and its candidates' vectors and scores."""

    fold: int
    query: Floats
    example: Example
    sentences: Floats
    scores: Floats

    def recall(self, table: Associations | None) -> float:
        lift = self.sentences @ (table.shares(self.query) @ table.answers) if table else 0
        return self.example.recall(self.scores + lift, 1000)


def gather(data: Path, part: Part, encoder: Encoder) -> list[Asked]:
    asked = []
    for policy in collections(data, "policyqa", part):
        indexed = IndexedCollection(policy, encoder)
        vectors = sentence_vectors(indexed.corpus.sketches["mean"])
        for question in scored(policy):
            if query := read_query(question.text, encoder, now()).vectors:
                example = indexed.example(question, ())
                fold = zlib.crc32(question.text.casefold().encode()) % _FOLDS
                scores = shipped("documents").score(example.signals)
                asked.append(Asked(fold, query.pooled, example, vectors[example.units], scores))
    return asked


def typical_questions(queries: Floats) -> Floats:
    """Return the centres of clusters of the distinct queries, by k-means."""
    queries = np.unique(queries, axis=0)
    centres = np.random.RandomState(0).permutation(queries)[:_QUESTIONS]
    for _ in range(_CLUSTERING_ROUNDS):
        members = np.eye(len(centres))[(queries @ centres.T).argmax(axis=1)]
        centres = unit_length(members.T @ queries + 1e-3 * centres)
    return centres


def fit(asked: Sequence[Asked], encoder: str) -> Associations:
    """Fit the directions with the ranker's contrastive loss, by gradient descent."""
    questions = typical_questions(np.array([each.query for each in asked]))
    table = Associations(encoder, questions, np.zeros_like(questions))
    shares = np.array([table.shares(each.query) for each in asked])
    answers, velocity = table.answers, np.zeros_like(questions)
    for _ in range(_STEPS):
        slopes = []
        for each, direction in zip(asked, shares @ answers, strict=True):
            _, chances, wanted = contrast(
                _TEMPERATURE * each.scores + each.sentences @ direction, each.example
            )
            slopes.append((chances - wanted) @ each.sentences)
        velocity = _MOMENTUM * velocity - _STEP_SIZE * (shares.T @ slopes / len(asked) + _DECAY * answers)
        answers = answers + velocity
    return replace(table, answers=answers / _TEMPERATURE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--new-wordings", action="store_true")
    add_encoder_options(parser)
    options = parser.parse_args()
    encoder = open_encoder(options)
    fitted = gather(options.data, "fitted", encoder)
    table = fit(fitted, encoder.name)
    if not options.new_wordings:
        questions, answers = (each.astype(np.float16) for each in (table.questions, table.answers))
        np.savez(ASSOCIATIONS_FILE, encoder=encoder.name, questions=questions, answers=answers)
        return
    without = [fit([each for each in fitted if each.fold != fold], encoder.name) for fold in range(_FOLDS)]
    held_out = gather(options.data, "held_out", encoder)
    print(f"No table: {mean(each.recall(None) for each in held_out):.1%}")
    print(f"New wordings: {mean(each.recall(without[each.fold]) for each in held_out):.1%}")
    print(f"The whole table: {mean(each.recall(table) for each in held_out):.1%}")


if __name__ == "__main__":
    main()
