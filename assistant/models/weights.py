"""Getting an embedded model from the hub or a folder into memory. Everything here blocks."""

import hashlib
import json
import logging
import os
import shutil
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock
from huggingface_hub import cached_assets_path, snapshot_download
from huggingface_hub.errors import HFValidationError, LocalEntryNotFoundError
from huggingface_hub.utils import httpx  # type: ignore[attr-defined]
from mistralrs import Runner, Which

from memory.errors import ModelError

logger = logging.getLogger(__name__)

QUANTISATION = "Q4K"
QUANTISE_ABOVE_BYTES = 2**30
"""Smaller models fit in memory as they are, and quantising makes them slower and worse."""
CACHED_PROMPTS = 4
"""Each takes up to 400 MB with the default model."""

_FILES = ["*config.json", "tokenizer.json", "chat_template.jinja", "model*.safetensors*"]


def fetch(source: str) -> Path:
    """The model's folder. Once it is whole, the hub is not asked again."""
    if (folder := Path(source).expanduser()).is_dir():
        return folder
    try:
        return _cached(source) or _download(source)
    except (HFValidationError, httpx.HTTPError, OSError) as error:
        raise ModelError(
            f"{source} is no folder, and could not be downloaded from the Hugging Face hub "
            f"({type(error).__name__}). Check the name and the network, or choose another --model.",
            code="model_not_found",
        ) from error


def _cached(repository: str) -> Path | None:
    try:
        folder = Path(snapshot_download(repository, allow_patterns=_FILES, local_files_only=True))
    except LocalEntryNotFoundError:
        return None
    return None if _missing_files(folder) else folder


def _download(repository: str) -> Path:
    logger.info("Downloading %s. This happens once.", repository)
    return Path(snapshot_download(repository, allow_patterns=_FILES))


def _missing_files(folder: Path) -> list[str]:
    index = folder / "model.safetensors.index.json"
    shards = (
        json.loads(index.read_bytes())["weight_map"].values() if index.exists() else ["model.safetensors"]
    )
    needed = {"config.json", "tokenizer.json", "tokenizer_config.json", *shards}
    return sorted(name for name in needed if not (folder / name).exists())


def load(folder: Path) -> Runner:
    if missing := _missing_files(folder):
        raise ModelError(f"{folder} lacks {', '.join(missing)}.", code="model_not_found")
    weights = sorted(folder.glob("*.safetensors"))
    # The engine's threads spin while they wait for each other, which is ruinous when cores are shared.
    os.environ.setdefault("CANDLE_BARRIER_POOL_SPIN_LIMIT", "0")
    try:
        large = sum(file.stat().st_size for file in weights) > QUANTISE_ABOVE_BYTES
        which: Any = Which.Plain(str(folder), from_uqff=_quantised(folder, weights) if large else None)
        return Runner(which, token_source="none", prefix_cache_n=CACHED_PROMPTS)
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise ModelError(f"The model in {folder} cannot be loaded: {cause}") from error


def _quantised(folder: Path, weights: list[Path]) -> list[str]:
    """The files of the quantised form, which is made once and appears whole or not at all."""
    identity = [(str(file.resolve()), file.stat().st_size, file.stat().st_mtime_ns) for file in weights]
    key = hashlib.sha256(repr([identity, QUANTISATION, version("mistralrs")]).encode()).hexdigest()[:16]
    saved = cached_assets_path("threadkeep", "models", "quantised") / key
    with FileLock(saved.with_suffix(".lock")):
        if not saved.exists():
            logger.info("Quantising the model. This happens once, and takes about a minute.")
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


def control_tokens(folder: Path) -> list[str]:
    """The strings that the tokenizer would read as markup, such as the end of a turn."""
    added = json.loads((folder / "tokenizer.json").read_bytes()).get("added_tokens", [])
    return [token["content"] for token in added if token["special"] or token["content"].startswith("<")]
