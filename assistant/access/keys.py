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
from memory.llm.model import Json
from memory.store.files import whole_file

KEY_FILE = "api-key"
BY_TOKEN = "by_token"
"""In the details of a question that came with a token, and so perhaps from a stranger."""
_TOKEN_PREFIX = "tkt_"


@dataclass(frozen=True, slots=True)
class Caller:
    """Who a credential belongs to: the operator's service, a user or a support agent."""

    kind: Literal["service", "user", "agent"]
    owner: str | None = None
    """Whom a token acts for."""
    expires_at: float | None = None
    name: str | None = None
    """The name on the messages that a token writes. Every agent has one."""
    token_id: str | None = None
    """Identifies the token that was presented. The service key has none."""

    @property
    def question_details(self) -> Json:
        """What a question of this caller's is stored with, since its turn may run later and elsewhere."""
        return {} if self.kind == "service" else {BY_TOKEN: True}


class Keys:
    """The service keys. The first signs tokens, and the others are still accepted, to allow rotation."""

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
        """Make a token for `caller`. No two are alike, so ending one leaves the others valid."""
        unique = asdict(caller) | {"token_id": secrets.token_hex(16)}
        claims = base64.urlsafe_b64encode(orjson.dumps(unique)).decode()
        return f"{_TOKEN_PREFIX}{claims}.{_signature(self.current, claims)}"

    def sign_webhook(self, body: bytes) -> str:
        """Return the signature of a webhook's body.

        A token's claims are base64 and a body is JSON, so neither signature can stand for the other.
        """
        return _signature(self.current, body.decode())

    def identify(self, credential: str) -> Caller:
        """Return the caller for a key, or for a signed and unexpired token. Raise `Unauthorized` if not.

        Only `Tokens.identify` also checks whether the token has been ended.
        """
        if any(_equal_in_constant_time(credential, key) for key in self.accepted):
            return Caller("service")
        claims, _, signature = credential.removeprefix(_TOKEN_PREFIX).partition(".")
        if "{" in claims or not any(
            _equal_in_constant_time(signature, _signature(key, claims)) for key in self.accepted
        ):
            raise Unauthorized("Send a valid key or token as `Authorization: Bearer <key>`.")
        # Only the claims are signed, so a hash of the whole credential would change with its spelling.
        token_id = hashlib.sha256(claims.encode()).hexdigest()
        caller = Caller(**orjson.loads(base64.urlsafe_b64decode(claims)) | {"token_id": token_id})
        if caller.expires_at is None or caller.expires_at <= time.time():
            raise token_expired()
        return caller


def token_expired() -> Unauthorized:
    return Unauthorized("The token has expired.", code="token_expired")


def new_key() -> str:
    return f"tk_{secrets.token_urlsafe(32)}"


def store_keys(settings: Settings, keys: Sequence[str]) -> None:
    """Replace the keys in the data folder. This is refused if the keys come from the environment."""
    if settings.api_key:
        raise InvalidInput("The keys are in THREADKEEP_API_KEY. Change that list; the newest goes first.")
    _write_keys(settings.data_path(KEY_FILE), keys, replace=True)


def _signature(key: str, claims: str) -> str:
    return hmac.digest(key.encode(), claims.encode(errors="replace"), "sha256").hex()


def _equal_in_constant_time(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def _stored_keys(path: Path) -> str:
    """Return the text of the key file, after creating it with a new key if it is missing."""
    if not path.exists():
        with suppress(FileExistsError):  # Of two first starts, both take the key of the one that came first.
            _write_keys(path, [new_key()], replace=False)
    return path.read_text("utf-8-sig")


def _write_keys(path: Path, keys: Sequence[str], *, replace: bool) -> None:
    with whole_file(path, replace=replace) as temporary:
        temporary.write_text("".join(f"{key}\n" for key in keys))
