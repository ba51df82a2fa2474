import numpy as np
import pytest

from memory.intents.classifier import Classifier

EXAMPLES = {"early": ["abc", "cab", "bad"], "late": ["xyz", "zzy"]}


class Letters:
    """Embeds a text as the counts of its letters."""

    def __init__(self, shift=0):
        self.shift, self.calls = shift, 0

    def __call__(self, text):
        self.calls += 1
        counts = np.bincount([(ord(letter) + self.shift) % 32 for letter in text], minlength=32)
        return (counts / np.linalg.norm(counts)).astype(np.float32)


def test_new_texts_get_the_label_of_the_examples_that_they_resemble(tmp_path):
    classifier = Classifier(EXAMPLES, embed := Letters(), tmp_path)
    early, late = (classifier.probabilities(embed(text)) for text in ("dab", "yx"))
    assert early["early"] > 0.9 and late["late"] > 0.9
    assert sum(early.values()) == pytest.approx(1)


def test_it_is_fitted_again_only_for_another_encoder_or_other_examples(tmp_path):
    def is_fitted(examples, embed):
        Classifier(examples, embed, tmp_path)
        return embed.calls > 1

    assert is_fitted(EXAMPLES, Letters())
    assert not is_fitted(EXAMPLES, Letters())
    assert is_fitted(EXAMPLES, Letters(shift=3))
    assert is_fitted(EXAMPLES | {"late": ["xyz", "wx"]}, Letters())
    for file in tmp_path.iterdir():
        file.write_bytes(b"")
    assert is_fitted(EXAMPLES, Letters())


def test_it_works_where_it_cannot_be_saved(tmp_path):
    (tmp_path / "file").touch()
    classifier = Classifier(EXAMPLES, embed := Letters(), tmp_path / "file" / "folder")
    assert classifier.probabilities(embed("cab"))["early"] > 0.9
