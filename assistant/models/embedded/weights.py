"""Finding an embedded model's files, on the hub or on disk. Everything here blocks."""

import logging
from pathlib import Path

from huggingface_hub import hf_hub_download, snapshot_download, try_to_load_from_cache
from huggingface_hub.errors import HFValidationError, LocalEntryNotFoundError
from huggingface_hub.utils import httpx  # type: ignore[attr-defined]

from assistant.models.embedded.conversion import read_config, shards_of
from memory.errors import ModelError

logger = logging.getLogger(__name__)

_FILES = ["*config.json", "tokenizer.json", "chat_template.jinja", "model*.safetensors*"]
_USE_GGUF = "Name a GGUF file instead: embedded/<path>.gguf, or embedded/<hub name>/<file>.gguf."


def fetch(source: str) -> Path:
    """Return the model's GGUF file or folder of safetensors, downloading it if need be.

    Once a download is complete, the hub is not asked again.
    """
    try:
        path = Path(source).expanduser()
        if path.is_file():
            return path
        if path.is_dir():
            return _checked(path, source)
        if source.lower().endswith(".gguf"):
            return _fetch_file(source)
        return _checked(_cached(source) or _download(source), source)
    except (HFValidationError, httpx.HTTPError, OSError) as error:
        raise ModelError(
            f"{source} is no folder or file, and could not be downloaded from the Hugging Face hub "
            f"({type(error).__name__}). Check the name and the network, or choose another --model.",
            code="model_not_found",
        ) from error
    except (ValueError, LookupError) as error:
        raise ModelError(f"{source} cannot be converted: {error}. {_USE_GGUF}") from error


def _fetch_file(source: str) -> Path:
    parts = source.split("/")
    repository, name = "/".join(parts[:2]), "/".join(parts[2:])
    if not name:
        raise FileNotFoundError(source)
    if isinstance(cached := try_to_load_from_cache(repository, name), str):
        return Path(cached)
    logger.info("Downloading %s. This happens once.", source)
    return Path(hf_hub_download(repository, name))


def _cached(repository: str) -> Path | None:
    try:
        folder = Path(snapshot_download(repository, allow_patterns=_FILES, local_files_only=True))
    except LocalEntryNotFoundError:
        return None
    return None if _missing_files(folder) else folder


def _download(repository: str) -> Path:
    folder = Path(snapshot_download(repository, allow_patterns="config.json"))
    if not (folder / "config.json").exists():
        return folder
    read_config(folder)  # Refuse an unknown architecture before gigabytes are fetched for it.
    logger.info("Downloading %s. This happens once.", repository)
    return Path(snapshot_download(repository, allow_patterns=_FILES))


def _checked(folder: Path, source: str) -> Path:
    """Return the folder, or raise if a file is missing or the model cannot be converted."""
    if missing := _missing_files(folder):
        raise ModelError(f"{source} lacks {', '.join(missing)}. {_USE_GGUF}", code="model_not_found")
    read_config(folder)
    return folder


def _missing_files(folder: Path) -> list[str]:
    needed = [folder / name for name in ("config.json", "tokenizer.json", "tokenizer_config.json")]
    return sorted(file.name for file in (*needed, *shards_of(folder)) if not file.exists())
