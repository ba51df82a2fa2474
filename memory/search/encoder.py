"""Token vectors from a sentence encoder."""

import asyncio
import logging
from collections import Counter
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from memory.language.scripts import script_of
from memory.search.encoder_files import find_files
from memory.text import Span

Floats = NDArray[np.float32]
Ints = NDArray[np.int64]

NO_ENCODER = "none"
DIMENSIONS = 384
"""Every encoder's vectors are turned into this many, and stored as one bit each."""
MAX_TOKENS = 256

_READABLE_SHARE = 0.015
# What the vectors of these unrelated lines have in common is the encoder's own offset, not meaning.
_CALIBRATION = """\
I left my keys at the office again, so I will be late.
The tenant shall pay the rent on the first day of each month.
Cells were incubated overnight and then washed twice.
Which train goes to the airport on Sundays?
Our team lost the final by two points.
Install the package, then restart the server.
She bakes bread with her grandmother every winter.
Prices rose by 3.2 percent in the second quarter.
haha yeah that movie was so good
The river floods the valley when the snow melts.
Please send me the report before our meeting.
The king was crowned in 1660 after years of exile.
My dog is afraid of the neighbour's cat.
Can you explain how this works, step by step?
He plays the violin in a small orchestra.
The committee voted against the proposal."""

logger = logging.getLogger(__name__)


class Encodes(Protocol):
    """What search needs of an encoder. `Encoder` describes the methods."""

    name: str

    def reads(self, text: str) -> bool: ...

    def encode(self, text: str) -> tuple[Floats, list[Span]]: ...


class Encoder:
    """Turns text into a vector for each token, with an ONNX model.

    Safe to use from several threads. Each call runs on its caller's thread alone.
    """

    def __init__(self, name: str, weights: Path, tokenizer: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer

        self.name = name
        self._tokenizer = Tokenizer.from_file(str(tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(MAX_TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        self._output = next(each.name for each in self._session.get_outputs() if len(each.shape) == 3)
        self._scripts = self._readable_scripts()
        self._centre = np.concatenate([self.run(line)[0] for line in _CALIBRATION.splitlines()]).mean(axis=0)
        # A rotation spreads information evenly over the dimensions, so that each sign is worth keeping.
        side = max(len(self._centre), DIMENSIONS)
        rotation = np.linalg.qr(np.random.RandomState(0).standard_normal((side, side)))[0]
        self._rotation = rotation[: len(self._centre), :DIMENSIONS].astype(np.float32)

    def reads(self, text: str) -> bool:
        """Return whether the vocabulary covers the text's script. Vectors of other text only mislead."""
        letters = [script_of(letter) for letter in text[:: len(text) // 40 + 1] if letter.isalpha()]
        return 3 * sum(script in self._scripts for script in letters) > 2 * len(letters)

    def encode(self, text: str) -> tuple[Floats, list[Span]]:
        """Return a centred, rotated vector for each token, and each token's span in `text`."""
        vectors, spans = self.run(text)
        return (vectors - self._centre) @ self._rotation, spans

    def run(self, text: str) -> tuple[Floats, list[Span]]:
        """Return the model's raw token vectors, and the tokens' spans.

        It takes one text at a time, because in a quantised model the other texts of a batch alter the result.
        """
        tokens = self._tokenizer.encode(text)
        ids = np.array([tokens.ids], np.int64)
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        (vectors,) = self._session.run([self._output], {name: feed[name] for name in self._inputs})
        return vectors[0], tokens.offsets

    def _readable_scripts(self) -> set[str]:
        """Return the scripts, such as "LATIN", that make up a fair share of the vocabulary."""
        size = self._tokenizer.get_vocab_size()
        sample = (self._tokenizer.decode([token]) for token in range(0, size, size // 5000 + 1))
        # An English vocabulary lists other alphabets letter by letter, so only longer pieces count.
        pieces = [piece.strip("# ") for piece in sample]
        scripts = Counter(
            script_of(piece[0])
            for piece in pieces
            if piece[:1].isalpha() and (piece[1:] or script_of(piece) == "CJK")
        )
        needed = {script: _READABLE_SHARE * (2 if script == "CJK" else 0.2) for script in scripts}
        found = {script for script, count in scripts.items() if count >= needed[script] * len(pieces)}
        return found | ({"HIRAGANA", "KATAKANA"} if "CJK" in found else set())


async def load_encoder(name: str) -> Encoder | None:
    """Load the encoder from a folder or from the Hugging Face hub.

    Returns None, which means keywords only, if it is turned off or cannot be loaded. A failure is logged.
    """
    # Search multiplies small matrices, for which a pool of spinning threads only costs time.
    threadpool_limits(1, "blas")
    if name in ("", NO_ENCODER):
        return None
    try:
        return await asyncio.to_thread(lambda: Encoder(name, *find_files(name)))
    except Exception as error:  # noqa: BLE001 - onnxruntime and tokenizers raise plain exceptions
        cause = str(error).partition("\n")[0] or type(error).__name__
        logger.warning("The encoder %s could not be loaded, so search uses keywords only: %s", name, cause)
        return None


def unit_length(vectors: Floats) -> Floats:
    """Scale each vector to length 1."""
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9), np.float32)
