"""The ids of responses and of their items. An id says where its response is stored, or why it is not."""

import re
import secrets
from enum import Enum

_PREFIX = "resp_"
_ITEM_ID = re.compile(r"(?:msg|rs|fc_\d+)_(.+)")


class Storage(Enum):
    """Where a response is. The value is the first letter of its id, after `resp_`."""

    CONVERSATION = "m"
    CHAIN = "k"
    NO_OWNER = "n"
    DECLINED = "s"


def new_id(storage: Storage) -> str:
    return f"{_PREFIX}{storage.value}{secrets.token_hex(16)}"


def storage_of(id: str) -> Storage | None:
    return next((each for each in Storage if id.startswith(_PREFIX + each.value)), None)


def item_id(kind: str, response_id: str) -> str:
    return f"{kind}_{response_id.removeprefix(_PREFIX)}"


def response_of(item_id: str) -> str:
    """Return the id of the response that an item came in, or an empty string for an unknown form."""
    return _PREFIX + found[1] if (found := _ITEM_ID.fullmatch(item_id)) else ""


def why_missing(response_id: str, owner: str | None) -> str:
    """Return why no response was found. It is the same for another owner's as for an unknown one."""
    match storage_of(response_id):
        case Storage.NO_OWNER:
            return "its request named no owner, so nothing was stored. Send X-User-Id or `user` with each one"
        case Storage.DECLINED:
            return "its request had `store: false`, so nothing was stored"
        case _ if not owner:
            return "name its owner in X-User-Id or `user`"
        case _:
            return "this owner has none with that id. It may have expired, or been deleted"
