"""Getting an embedded model's weights into the engine, quantised if they are large."""

import hashlib
import os
import shutil
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock
from huggingface_hub import cached_assets_path
from mistralrs import Runner, Which

from memory.errors import ModelError

QUANTISATION = "Q4K"
QUANTISE_ABOVE_BYTES = 2**30
"""Smaller models fit in memory as they are, and quantising makes them slower and worse."""


def load(folder: Path, notify: Callable[[str], None]) -> Runner:
    weights = sorted(folder.glob("*.safetensors"))
    try:
        large = sum(file.stat().st_size for file in weights) > QUANTISE_ABOVE_BYTES
        which: Any = Which.Plain(
            str(folder), from_uqff=_quantised(folder, weights, notify) if large else None
        )
        return Runner(which, token_source="none")
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise ModelError(f"The model in {folder} cannot be loaded: {cause}") from error


def _quantised(folder: Path, weights: list[Path], notify: Callable[[str], None]) -> list[str]:
    """The files of the quantised form, which is made once and appears whole or not at all."""
    identity = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in weights]
    key = hashlib.sha256(repr([identity, QUANTISATION, version("mistralrs")]).encode()).hexdigest()[:16]
    saved = cached_assets_path("threadkeep", "models", "quantised") / key
    with FileLock(saved.with_suffix(".lock")):
        if not saved.exists():
            notify("Quantising the model. This happens once, and takes about a minute.")
            partial = saved.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            which: Any = Which.Plain(str(folder), write_uqff=str(partial / "model.uqff"))
            Runner(which, in_situ_quant=QUANTISATION, token_source="none")
            for file in partial.iterdir():
                with file.open("r+b") as written:
                    os.fsync(written.fileno())
            partial.rename(saved)
    return sorted(map(str, saved.glob("*.uqff")))
