"""Telling which common personal detail a text is about, by its nearest example.

To an encoder, "my email address" is close to "my address", and "my number" to "my sister's number". So
closeness alone must not decide what is forgotten.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from memory.search.encoder import Floats

NOTHING_IN_PARTICULAR = "nothing in particular"
JUST_SAID = "what was just said"
ANOTHERS = "another's "
"""Starts the kind of a detail that is not the speaker's own."""

_EXAMPLES: dict[str | None, tuple[str, ...]] = {
    "phone": (
        "my phone number",
        "my mobile number",
        "my number",
        "the user's phone number",
        "call me on this phone",
        "You can reach me on 555 0134",
    ),
    "email": ("my email address", "my e-mail", "the user's email"),
    "address": (
        "my address",
        "my home address",
        "the user's address",
        "where I live",
        "I live at 5 High Street",
    ),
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
        "it",
        "everything",
        "everything about me",
        "everything I told you",
        "all I said",
        "what I said earlier",
    ),
    JUST_SAID: ("what I just said", "what I just told you", "my last message"),
    # These only resemble one of the kinds above.
    None: (
        "my ID number",
        "my customer number",
        "my membership number",
        "my room number",
        "my favourite number",
        "my fax number",
        "my IP address",
        "my username",
        "my age",
    ),
}
_FORMS = ("{}", "forget {}", "could you please erase {} from your memory")
"""A description is often the whole request."""
_PEOPLE = (
    *("my sister", "my brother", "my mother", "my father", "my wife", "my husband", "my daughter", "my son"),
    *("my friend", "my boss", "my colleague", "my neighbour", "my doctor", "my dog", "my cat"),
)
_NAMES_A_PERSON, _CLEAR_LEAD = 0.4, 0.07


class DetailKinds:
    """Names the kind of a text's vector. `vector` gives a text's vector, of length 1."""

    def __init__(self, vector: Callable[[str], Floats]) -> None:
        self._vector = vector
        self._kinds = {
            form.format(each): kind
            for kind, examples in _EXAMPLES.items()
            for each in examples
            for form in _FORMS
        }

    def nearest(self, vector: Floats, least_similarity: float) -> str | None:
        """Return the kind of the nearest example, or None if it is not that near."""
        similarities = self._examples @ vector
        kind: str | None = list(self._kinds.values())[similarities.argmax()]
        return kind if similarities.max() >= least_similarity else None

    def person(self, vector: Floats) -> str | None:
        """Return whose detail a text is about, such as "my sister", or None if nobody stands out."""
        similarities = self._people @ vector
        second, best = np.sort(similarities)[-2:]
        return (
            _PEOPLE[int(similarities.argmax())]
            if best >= max(_NAMES_A_PERSON, second + _CLEAR_LEAD)
            else None
        )

    @cached_property
    def _people(self) -> Floats:
        return np.stack([self._vector(person) for person in _PEOPLE])

    @cached_property
    def _examples(self) -> Floats:
        return np.stack([self._vector(example) for example in self._kinds])
