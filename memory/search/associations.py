"""What the answer to a kind of question usually looks like, where the encoder does not see the likeness.

"Do I have a choice?" shares no word, and little meaning, with "click the link to unsubscribe". The table
pairs typical questions with a direction among sentence vectors. It was fitted on privacy policies, and
gives nothing to a query that is unlike all of its questions.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from memory.search.encoder import DIMENSIONS, Floats

ASSOCIATIONS_FILE = Path(__file__).with_name("associations.npz")

_SHARPNESS = 10
_UNLIKE, _ALIKE = 0.55, 0.75
"""Between these cosines with the nearest typical question, the table comes into effect."""


@dataclass(frozen=True, slots=True)
class Associations:
    encoder: str
    """The name of the encoder whose vectors these are."""
    questions: Floats
    """A unit vector for each typical question."""
    answers: Floats
    """For each, a direction. Its product with a sentence's vector is added to that sentence's score."""

    def shares(self, query: Floats) -> Floats:
        """Return how much each typical question counts for a query's unit vector. The sum is from 0 to 1."""
        cosines = self.questions @ query
        nearness = np.exp(_SHARPNESS * (cosines - cosines.max()))
        strength = np.clip((cosines.max() - _UNLIKE) / (_ALIKE - _UNLIKE), 0, 1)
        return np.asarray(strength * nearness / nearness.sum(), np.float32)


def expected_answer(encoder: str, query: Floats) -> Floats | None:
    """Return the direction in which answers to a query lie, or None if the table knows nothing of it."""
    table = shipped_associations()
    if encoder != table.encoder or not (shares := table.shares(query)).any():
        return None
    return shares @ table.answers


def sentence_vectors(mean_bits: np.ndarray) -> Floats:
    """Return unit vectors for the stored signs of sentences' mean vectors."""
    return np.asarray((2.0 * np.unpackbits(mean_bits, axis=1) - 1) / DIMENSIONS**0.5, np.float32)


@cache
def shipped_associations() -> Associations:
    with np.load(ASSOCIATIONS_FILE) as stored:
        questions, answers = (stored[name].astype(np.float32) for name in ("questions", "answers"))
        return Associations(str(stored["encoder"]), questions, answers)
