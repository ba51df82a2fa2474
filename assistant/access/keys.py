"""The service keys, and the short-lived tokens that are signed with them."""

import base64
import hashlib
import hmac
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import orjson

from assistant.settings import Settings
from memory.errors import InvalidInput, Unauthorized
from memory.store.files import whole_file

KEY_FILE = "api-key"
_TOKEN_PREFIX = "tkt_"


@dataclass(frozen=True, slots=True)
class Caller:
    kind: Literal["service", "user", "agent"]
    owner: str | None = None
    """Whom a token acts for."""
    expires_at: float | None = None
    name: str | None = None
    """The name on the messages that a token writes. Every agent has one."""
    token_id: str | None = None
    """Tells a token that was presented from every other. The service key has none."""


class Keys:
    """The first key signs tokens. The others are still accepted, so that keys can be rotated."""

    def __init__(self, settings: Settings) -> None:
        listed = (
            settings.api_key.get_secret_value()
            if settings.api_key
            else _stored_keys(settings.data_path(KEY_FILE))
        )
        self.accepted = listed.replace(",", " ").split()
        if not self.accepted:
            raise InvalidInput(
                f"THREADKEEP_API_KEY, or else the file {KEY_FILE} in the data folder, holds no key."
            )

    @property
    def current(self) -> str:
        return self.accepted[0]

    def sign(self, caller: Caller) -> str:
        """Make a token. No two are alike, so ending one leaves the others."""
        unique = asdict(caller) | {"token_id": secrets.token_hex(16)}
        claims = base64.urlsafe_b64encode(orjson.dumps(unique)).decode()
        return f"{_TOKEN_PREFIX}{claims}.{_signature(self.current, claims)}"

    def sign_webhook(self, body: bytes) -> str:
        """A token's claims are base64 and a body is JSON, so neither signature can stand for the other."""
        return _signature(self.current, body.decode())

    def identify(self, credential: str) -> Caller:
        """Check a key, or a token's signature and expiry. `Tokens.identify` also knows if it was ended."""
        if any(_same(credential, key) for key in self.accepted):
            return Caller("service")
        claims, _, signature = credential.removeprefix(_TOKEN_PREFIX).partition(".")
        if "{" in claims or not any(_same(signature, _signature(key, claims)) for key in self.accepted):
            raise Unauthorized("Send a valid key or token as `Authorization: Bearer <key>`.")
        # Only the claims are signed, so a hash of the whole credential would change with its spelling.
        token_id = hashlib.sha256(claims.encode()).hexdigest()
        caller = Caller(**orjson.loads(base64.urlsafe_b64decode(claims)) | {"token_id": token_id})
        if caller.expires_at is None or caller.expires_at <= time.time():
            raise Unauthorized("The token has expired.", code="token_expired")
        return caller


def new_key() -> str:
    return f"tk_{secrets.token_urlsafe(32)}"


def store_keys(settings: Settings, keys: Sequence[str]) -> None:
    if settings.api_key:
        raise InvalidInput("The keys are in THREADKEEP_API_KEY. Change that list; the newest goes first.")
    _write_keys(settings.data_path(KEY_FILE), keys, replace=True)


def _signature(key: str, claims: str) -> str:
    return hmac.digest(key.encode(), claims.encode(errors="replace"), "sha256").hex()


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def _stored_keys(path: Path) -> str:
    if not path.exists():
        with suppress(FileExistsError):  # Of two first starts, both take the key of the one that came first.
            _write_keys(path, [new_key()], replace=False)
    return path.read_text("utf-8-sig")


def _write_keys(path: Path, keys: Sequence[str], *, replace: bool) -> None:
    with whole_file(path, replace=replace) as draft:
        draft.write_text("".join(f"{key}\n" for key in keys))
