"""Finding an encoder's files on the hub or on disk, converted if need be. Everything here blocks."""

import hashlib
import json
import logging
import subprocess
import sys
from functools import partial
from http import HTTPStatus
from pathlib import Path

from huggingface_hub import cached_assets_path, hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import EntryNotFoundError, HfHubHTTPError

from memory.cached_files import made_once
from memory.workers import child_environment

_GRAPH_VERSION = 1
"""Raise it when the output of `bert_graph` changes, so that encoders are converted again."""
_QUANTISED = ("onnx/model_quantized.onnx", "model_quantized.onnx")
_UNQUANTISED = ("onnx/model.onnx", "model.onnx")
_SAFETENSORS = "model.safetensors"
_PLAIN_BERT = {"model_type": "bert", "hidden_act": "gelu", "position_embedding_type": "absolute"}

logger = logging.getLogger(__name__)


def find_files(name: str) -> tuple[Path, Path]:
    """Return the paths of the ONNX graph and the tokenizer. Only files that are missing are downloaded."""
    if not (tokenizer := _fetch(name, "tokenizer.json")):
        raise FileNotFoundError("found no tokenizer.json")
    for find in (_on_disk, _fetch):
        if graph := find(name, *_QUANTISED):
            return graph, tokenizer
        # Converting comes before an unquantised graph, which is four times as large and slower.
        if _is_plain_bert(find(name, "config.json")) and (weights := find(name, _SAFETENSORS)):
            return _converted(weights), tokenizer
        if graph := find(name, *_UNQUANTISED):
            return graph, tokenizer
    raise FileNotFoundError(f"found no model.onnx, and no {_SAFETENSORS} of a BERT model")


def is_downloaded(name: str) -> bool:
    """Return whether the encoder's weights are on this machine already."""
    try:
        return _on_disk(name, *_QUANTISED, _SAFETENSORS, *_UNQUANTISED) is not None
    except ValueError:  # It is neither a folder nor a name that the hub could have.
        return False


def _on_disk(name: str, *files: str) -> Path | None:
    """Return the first of the files that is in the folder `name`, or in the hub's cache."""
    for file in files:
        path = Path(name, file) if Path(name).is_dir() else try_to_load_from_cache(name, file)
        if isinstance(path, str | Path) and Path(path).is_file():
            return Path(path)
    return None


def _fetch(name: str, *files: str) -> Path | None:
    """Return one of the files, from the hub unless one is on disk."""
    if (found := _on_disk(name, *files)) or Path(name).is_dir():
        return found
    for file in files:
        try:
            return Path(hf_hub_download(name, file))
        except EntryNotFoundError as error:
            if not (_is_missing(error) or _is_missing(error.__cause__)):
                raise
    return None


def _is_missing(error: BaseException | None) -> bool:
    """Return whether the hub has no such file. A mirror says so without the hub's own error code."""
    return isinstance(error, HfHubHTTPError) and error.response.status_code == HTTPStatus.NOT_FOUND


def _is_plain_bert(config: Path | None) -> bool:
    settings = json.loads(config.read_bytes()) if config else {}
    return _PLAIN_BERT.items() <= ({"position_embedding_type": "absolute"} | settings).items()


def _converted(weights: Path) -> Path:
    """Return the ONNX graph of a BERT model's weights. It is cached, and appears whole or not at all."""
    identity = (str(weights.resolve()), weights.stat().st_size, weights.stat().st_mtime_ns, _GRAPH_VERSION)
    key = hashlib.sha256(repr(identity).encode()).hexdigest()[:16]
    saved = cached_assets_path("threadkeep", "encoders", "converted") / f"{key}.onnx"
    return made_once(saved, partial(_run_conversion, weights.parent))


def _run_conversion(folder: Path, target: Path) -> None:
    logger.info("Converting the encoder. This happens once.")
    command = [sys.executable, "-P", "-m", "memory.search.bert_graph", str(folder), str(target)]
    done = subprocess.run(command, capture_output=True, text=True, env=child_environment(), check=False)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"exit code {done.returncode}"
        raise ValueError(f"it could not be converted ({cause})")
