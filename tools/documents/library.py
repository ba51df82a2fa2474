"""Filling the library from a folder."""

import asyncio
import hashlib
import re
from collections.abc import AsyncIterator, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from memory.errors import InvalidInput, TooLarge
from memory.text import clean
from tools.document import web_url
from tools.documents.store import Documents, OnProgress
from tools.documents.tables import LIBRARY
from tools.documents.uploads import Labels
from tools.readers.formats import readable_suffixes
from tools.readers.limits import check_upload

_AT_ONCE = 4
_ID_CHARS = 200
_NOT_IN_IDS = re.compile(r"[/\x00-\x1f\x7f]")


@dataclass(frozen=True, slots=True)
class Loaded:
    """The outcome of loading one article. `problem` says why it could not be read."""

    id: str
    problem: str | None = None
    is_partial: bool = False


def articles_in(folder: Path) -> tuple[dict[str, Path], list[Path]]:
    """Return a folder's readable files by id, and its files of other kinds. Hidden ones are left out."""
    articles: dict[str, Path] = {}
    others, suffixes = [], readable_suffixes()
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        if not path.is_file() or is_hidden(relative):
            continue
        if path.suffix.lower() not in suffixes:
            others.append(relative)
        elif articles.setdefault(id := id_of_path(relative), path) != path:
            raise InvalidInput(f"{articles[id]} and {path} would both be {id!r}. Rename one.")
    return articles, others


def is_hidden(relative: Path) -> bool:
    """Return whether a file is hidden, lies in a hidden folder, or is one of Word's lock files."""
    return any(part.startswith((".", "~$")) for part in relative.parts)


def urls_for(articles: dict[str, Path], folder: Path, template: str) -> dict[str, str]:
    """Return each article's URL by id. `{path}` stands for its path in `folder`, without the suffix."""
    if "{path}" not in template or not web_url(template.replace("{path}", "a")):
        raise InvalidInput("--url: give an address such as https://help.example.com/{path}.")
    paths = {id: clean(path.relative_to(folder).with_suffix("").as_posix()) for id, path in articles.items()}
    return {id: template.replace("{path}", quote(path)) for id, path in paths.items()}


async def load(
    documents: Documents,
    articles: dict[str, Path],
    urls: Mapping[str, str] | None = None,
    progress_for: Callable[[str], OnProgress] | None = None,
) -> AsyncIterator[Loaded]:
    """Add articles to the library, yielding each as it is done. One that fails does not stop the others.

    `urls` are for the articles whose files name none. `progress_for` is given an article's id.
    """
    slots = asyncio.Semaphore(_AT_ONCE)

    async def load_one(id: str, path: Path) -> Loaded:
        async with slots:
            try:
                name = clean(path.name)
                async with documents.recording_refusal(LIBRARY, id, Labels(name)):
                    data = await asyncio.to_thread(read_file, path)
                await documents.put(LIBRARY, id, name, data)
                await documents.finish_reading(LIBRARY, id, progress_for and progress_for(id))
                entries = await documents.list(LIBRARY, id)
                if urls and any(entry.url is None for entry in entries):
                    await documents.put(LIBRARY, id, name, data, url=urls[id])  # It is not read again.
            except (InvalidInput, TooLarge) as error:
                return Loaded(id, error.message)
            return Loaded(id, is_partial=any(entry.unread_pages for entry in entries))

    tasks = [asyncio.create_task(load_one(*article)) for article in articles.items()]
    try:
        for task in asyncio.as_completed(tasks):
            yield await task
    finally:
        for each in tasks:
            each.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def read_file(path: Path) -> bytes:
    """Return a file's bytes. One that is too large to upload is refused unread."""
    try:
        check_upload(path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise InvalidInput(f"{error.strerror}.") from None


def id_of_path(relative: Path) -> str:
    """Return the id for a path: `billing/refunds.md` becomes `billing:refunds.md`.

    An id is one segment of a URL, so it cannot hold a slash. A long one is cut, and gets a hash in front.
    """
    id = _NOT_IN_IDS.sub(":", clean(relative.as_posix()))
    if len(id) <= _ID_CHARS:
        return id
    return f"{hashlib.sha256(id.encode()).hexdigest()[:8]}:{id[9 - _ID_CHARS :]}"
