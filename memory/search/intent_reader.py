"""Reading a message's intent from the vectors that search makes of it."""

import threading
from functools import partial
from pathlib import Path

import numpy as np
from huggingface_hub.constants import HF_ASSETS_CACHE

from memory.intents.classifier import Classifier
from memory.intents.cues import Cue, examples_of
from memory.intents.intent import EXAMPLES, Intent, Intents, read_examples
from memory.search.encoder import Encodes, Floats, unit_length

CLASSIFIERS = Path(HF_ASSETS_CACHE, "threadkeep", "classifiers")
"""Where fitted weights are kept, beside the encoders. They hold nothing of any owner."""
_LIKELY_CUE = 0.75


class IntentReader:
    """Classifies messages for one encoder. Its methods block, and are safe to call from several threads."""

    def __init__(self, encoder: Encodes | None) -> None:
        self._encoder = encoder
        self._loading = threading.Lock()
        self._classifier: Classifier[Intent] | None = None
        self._cue_heads: dict[Cue, Classifier[str]] = {}

    def load(self) -> Classifier[Intent] | None:
        """Return the classifier. The first call on a machine fits it, which takes a few seconds."""
        with self._loading:
            if self._encoder and not self._classifier:
                embed = partial(message_vector, self._encoder)
                self._classifier = Classifier(read_examples(EXAMPLES), embed, CLASSIFIERS)
            return self._classifier

    def read(self, text: str, encoder: Encodes) -> Intents:
        """Classify the text. `encoder` is the reader's own, or a cache in front of it."""
        classifier = self.load() if encoder.reads(text) else None
        return classifier.probabilities(message_vector(encoder, text)) if classifier else {}

    def has_cue(self, text: str, cue: Cue) -> bool:
        """Return whether the text is likely to have a cue. False if no encoder can read it."""
        if not (self._encoder and text.strip() and self._encoder.reads(text)):
            return False
        embed = partial(message_vector, self._encoder)
        with self._loading:
            if cue not in self._cue_heads:
                self._cue_heads[cue] = Classifier(examples_of(cue), embed, CLASSIFIERS)
        return self._cue_heads[cue].probabilities(embed(text))["yes"] >= _LIKELY_CUE


def message_vector(encoder: Encodes, text: str) -> Floats:
    return framed_mean(encoder.encode(text)[0])


def framed_mean(vectors: Floats) -> Floats:
    """Return the mean of a text's token vectors, joined with how the first and the last differ from it.

    The mean mostly gives the subject. The tokens that frame the text keep more of its form, such as whether
    it asks or tells.
    """
    mean = vectors.mean(axis=0)
    return unit_length(unit_length(np.array([mean, vectors[0] - mean, vectors[-1] - mean])).ravel())
