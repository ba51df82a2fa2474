"""Finding an embedded model's files, on the hub or in a folder. Everything here blocks."""

import json
import logging
from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.errors import HFValidationError, LocalEntryNotFoundError
from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

from memory.errors import ModelError

logger = logging.getLogger(__name__)

_FILES = ["*config.json", "tokenizer.json", "chat_template.jinja", "model*.safetensors*"]


def fetch(source: str) -> Path:
    """The model's folder. Once it is whole, the hub is not asked again."""
    if (folder := Path(source).expanduser()).is_dir():
        if missing := _missing_files(folder):
            raise ModelError(f"{folder} lacks {', '.join(missing)}.", code="model_not_found")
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


def control_tokens(folder: Path) -> list[str]:
    """The strings that the tokenizer would read as markup, such as the end of a turn."""
    added = json.loads((folder / "tokenizer.json").read_bytes()).get("added_tokens", [])
    return [token["content"] for token in added if token["special"] or token["content"].startswith("<")]
