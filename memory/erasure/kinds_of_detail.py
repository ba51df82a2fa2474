"""Telling which common personal detail a text is about, by its nearest example.

To an encoder, "my email address" is close to "my address", and "my number" to "my sister's number". So
closeness alone must not decide what is forgotten.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from memory.search.encoder import Floats

NOTHING_IN_PARTICULAR = "nothing in particular"
ANOTHERS = "another's "
"""Starts the kind of a detail that is not the speaker's own."""

_EXAMPLES = {
    "phone": ("my phone number", "my mobile number", "call me on this phone", "You can reach me on 555 0134"),
    "email": ("my email address", "my e-mail"),
    "address": ("my address", "my home address", "where I live", "I live at 5 High Street"),
    "name": ("my name", "I am called Sam"),
    "birthday": ("my date of birth", "my birthday"),
    "passport": ("my passport number",),
    "order": ("my order number",),
    "booking": ("my booking reference",),
    "account": ("my account number", "my bank details"),
    "card": ("my credit card number",),
    "password": ("my password", "my PIN code"),
    "another's phone": (
        "my sister's phone number",
        "my brother's phone number",
        "my mother's phone number",
        "my wife's phone number",
        "my husband's phone number",
        "my friend's phone number",
        "her phone number",
        "his phone number",
        "Ask my daughter, she is on 555 0134",
        "His number is 555 0134",
    ),
    "another's email": ("my sister's email", "my husband's email", "my colleague's email", "his email"),
    "another's address": ("my mother's address", "my brother's address", "my friend's address"),
    "another's name": ("my daughter's name", "my husband's name", "my dog's name"),
    NOTHING_IN_PARTICULAR: (
        "that",
        "forget it",
        "everything",
        "forget everything",
        "everything about me",
        "what I just said",
    ),
}


class DetailKinds:
    """Names the kind of a text's vector. `vector` gives a text's vector, of length 1."""

    def __init__(self, vector: Callable[[str], Floats]) -> None:
        self._vector = vector
        self._kinds = [kind for kind, examples in _EXAMPLES.items() for _ in examples]

    def nearest(self, vector: Floats, least_similarity: float) -> str | None:
        """Return the kind of the nearest example, or None if it is not that near."""
        similarities = self._examples @ vector
        return self._kinds[similarities.argmax()] if similarities.max() >= least_similarity else None

    @cached_property
    def _examples(self) -> Floats:
        return np.stack([self._vector(example) for examples in _EXAMPLES.values() for example in examples])
