"""The direction of text that means nothing to the encoder.

Random letters, unknown words and filler such as "hmm" all lie close to it, and so seem to match one another.
"""

import random
import string
from functools import lru_cache

from memory.search.encoder import Encoder, Floats, unit_length

_SAMPLES = 12
_LETTERS = 7


@lru_cache(maxsize=1)
def gibberish_vector(encoder: Encoder) -> Floats:
    """Return the mean unit vector of some runs of random letters. The first call encodes them."""
    rng = random.Random(0)
    texts = ("".join(rng.choices(string.ascii_lowercase, k=_LETTERS)) for _ in range(_SAMPLES))
    vectors = [unit_length(encoder.encode(text)[0].sum(axis=0)) for text in texts]
    return unit_length(sum(vectors[1:], vectors[0]))
