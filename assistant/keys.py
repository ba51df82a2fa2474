"""The service keys, and the short-lived tokens that are signed with them."""

import base64
import hmac
import os
import secrets
import tempfile
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

import orjson

from assistant.settings import Settings
from memory.errors import InvalidInput, Unauthorized

KEY_FILE = "api-key"
_TOKEN_PREFIX = "tkt_"


@dataclass(frozen=True, slots=True)
class Caller:
    kind: Literal["service", "user", "agent"]
    owner: str | None = None
    """Whom a token acts for."""
    expires_at: float | None = None
    name: str | None = None
    """An agent's name."""


class Keys:
    """The first key signs tokens. The others are still accepted, so that keys can be rotated."""

    def __init__(self, settings: Settings) -> None:
        listed = (
            settings.api_key.get_secret_value()
            if settings.api_key
            else _stored_keys(settings.data_path(KEY_FILE))
        )
        self._keys = listed.replace(",", " ").split()
        if not self._keys:
            raise InvalidInput(
                f"THREADKEEP_API_KEY, or else the file {KEY_FILE} in the data folder, holds no key."
            )

    @property
    def current(self) -> str:
        return self._keys[0]

    def sign(self, caller: Caller) -> str:
        claims = base64.urlsafe_b64encode(orjson.dumps(asdict(caller))).decode()
        return f"{_TOKEN_PREFIX}{claims}.{_signature(self.current, claims)}"

    def sign_webhook(self, body: bytes) -> str:
        """A token's claims are base64 and a body is JSON, so neither signature can stand for the other."""
        return _signature(self.current, body.decode())

    def identify(self, credential: str) -> Caller:
        if any(_same(credential, key) for key in self._keys):
            return Caller("service")
        claims, _, signature = credential.removeprefix(_TOKEN_PREFIX).partition(".")
        if "{" in claims or not any(_same(signature, _signature(key, claims)) for key in self._keys):
            raise Unauthorized("Send a valid key or token as `Authorization: Bearer <key>`.")
        caller = Caller(**orjson.loads(base64.urlsafe_b64decode(claims)))
        if caller.expires_at is None or caller.expires_at <= time.time():
            raise Unauthorized("The token has expired.", code="token_expired")
        return caller


def _signature(key: str, claims: str) -> str:
    return hmac.digest(key.encode(), claims.encode(errors="replace"), "sha256").hex()


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def _stored_keys(path: Path) -> str:
    if not path.exists():
        # Linking a finished private file means that two first starts agree on one whole key.
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            print(f"tk_{secrets.token_urlsafe(32)}", file=draft, flush=True)
            os.fsync(draft.fileno())
            try:
                path.hardlink_to(draft.name)
            except FileExistsError:
                return path.read_text()
    return path.read_text()
