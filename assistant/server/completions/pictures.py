"""The pictures in a request's `image_url` parts. The server never fetches one.

A bad picture in the last message is an error. Earlier in the history it is only left out, since the client
will send it again with every later message.
"""

import asyncio
import base64
import hashlib
from collections.abc import Iterable, Sequence
from contextlib import suppress

from memory.errors import InvalidInput, TooLarge
from memory.llm.pictures import LINK, Picture
from memory.pictures.decoding import is_link, read_picture
from memory.pictures.store import MAX_PICTURES, check_picture_count


async def picture_ids(urls: Iterable[str]) -> dict[str, str]:
    """Return an id for each address, which is the same whenever a client sends that picture again."""

    def id_of(url: str) -> str:
        return hashlib.blake2b(url.encode(errors="replace"), digest_size=12).hexdigest()

    distinct = set(urls)
    return await asyncio.to_thread(lambda: {url: id_of(url) for url in distinct}) if distinct else {}


async def read_pictures(last: Sequence[str], earlier: Sequence[str]) -> dict[str, Picture]:
    """Return the last message's pictures, and the readable ones among the newest before it, by address."""
    try:
        check_picture_count(len(last))
        pictures = {url: await _read(url) for url in dict.fromkeys(last)}
    except (InvalidInput, TooLarge) as error:
        raise type(error)(f"messages: {error.message}", code=error.code, param="messages") from None
    for url in earlier[-MAX_PICTURES:]:
        if url not in pictures:
            with suppress(InvalidInput, TooLarge):
                pictures[url] = await _read(url)
    return pictures


async def _read(url: str) -> Picture:
    if is_link(url):
        return Picture(LINK, url.encode())
    return await read_picture(await asyncio.to_thread(_file_in, url))


def _file_in(url: str) -> bytes:
    """Return the bytes of a data URL. Its media type is not trusted: the bytes say what they are."""
    header, _, encoded = url.partition(",")
    if not (header.startswith("data:") and header.endswith(";base64")):
        raise InvalidInput("A picture's url must be a data URL in base64, or an https address.")
    try:
        return base64.b64decode(encoded + "==")  # Some clients leave the padding out.
    except ValueError:
        raise InvalidInput("A picture's data URL is not valid base64.") from None
