"""The client for every request to Slack.

It keeps to the rate limits, contacts only Slack's hosts, and raises either `Refused` or `Unavailable`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import aiohttp
from cachetools import LRUCache
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from yarl import URL

from assistant.access.token_bucket import TokenBucket
from assistant.slack.markup import escape
from assistant.slack.pacing import bucket_within, has_spare_call
from memory.errors import ThreadkeepError
from memory.llm.model import Json
from tools.readers.limits import check_upload

LIMITS = {
    "chat.postMessage": (60, 4),
    "chat.startStream": (20, 6),
    "chat.stopStream": (20, 6),
    "chat.appendStream": (100, 20),
    "chat.update": (50, 10),
}
"""Calls a minute, and how many of them at once. Posts count for each channel, the rest for the workspace."""

_OTHER_LIMIT = (50, 20)
_TIMEOUT = aiohttp.ClientTimeout(total=30)
_DOWNLOAD_TIMEOUT = aiohttp.ClientTimeout(total=300, sock_connect=30, sock_read=30)
_MAX_REDIRECTS = 5
_BAD_TOKEN_ERRORS = {"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"}
_TEMPORARY_ERRORS = {"internal_error", "fatal_error", "service_unavailable", "request_timeout", "ratelimited"}


class Refused(ThreadkeepError):
    """A failure that no retry will mend. The code is Slack's."""


class Unavailable(ThreadkeepError):
    """A failure that is worth another try later. The request may or may not have taken effect."""

    code = "slack_unavailable"


class BadToken(Unavailable):
    """Slack rejected a token. Work waits until the operator supplies a valid one."""

    code = "slack_auth"


@dataclass(frozen=True, slots=True)
class Identity:
    """The Slack ids of the workspace and of the bot."""

    team: str
    user: str
    """The bot, as people mention it."""
    bot: str


class SlackApi:
    """A rate-limited client for Slack's Web API. It needs a running event loop, and must be closed."""

    def __init__(self, url: str, token: str) -> None:
        self._url = URL(url)
        self._token = token
        self._session = aiohttp.ClientSession(timeout=_TIMEOUT, trust_env=True)
        self._buckets = LRUCache[tuple[str, str], TokenBucket](10_000)
        # The SDK's own retry after a dropped connection could post a message twice.
        self.client = AsyncWebClient(token, base_url=url, session=self._session, retry_handlers=[])

    async def close(self) -> None:
        await self._session.close()

    def has_spare(self, method: str, channel: str = "") -> bool:
        """Return whether the rate limit has room for an optional call of this method now."""
        return has_spare_call(self._bucket(method, channel))

    async def call(self, method: str, **arguments: Any) -> Json:
        """Call a Web API method and return its response, waiting as long as the rate limit requires."""
        bucket = self._bucket(method, arguments.get("channel", ""))
        while True:
            await bucket.take()
            try:
                with _network_errors_as_unavailable():
                    return dict((await getattr(self.client, method.replace(".", "_"))(**arguments)).data)
            except SlackApiError as error:
                if getattr(error.response, "status_code", None) != 429:
                    raise _classify_error(method, error) from None
                # Other nodes draw on the same limit, so this node's count can be too low.
                bucket.pause(float(error.response.headers.get("Retry-After", 1)))

    async def identify(self, app_token: str) -> Identity:
        """Check both tokens and return the bot's identity.

        The app token is checked here because the socket client would retry a bad one for ever.
        """
        with _refusals_as_bad_token("SLACK_BOT_TOKEN"):
            bot = await self.call("auth.test")
        with _refusals_as_bad_token("SLACK_APP_TOKEN"):
            await self.call("apps.connections.open", app_token=app_token)
        return Identity(bot["team_id"], bot["user_id"], bot["bot_id"])

    async def respond(self, response_url: str, text: str, *, replaces: bool = False) -> None:
        """Answer a slash command or a button with a message that only its sender sees.

        With `replaces`, it takes the place of the message that held the button.
        """
        notice = {"response_type": "ephemeral", "text": escape(text), "mrkdwn": False}
        notice["replace_original"] = replaces
        url = self._require_slack_url(URL(response_url))
        with _network_errors_as_unavailable():
            async with self._session.post(url, json=notice, allow_redirects=False) as response:
                _check_status(response)

    async def download(self, file: Json) -> bytes:
        """Download a file that `files.info` described."""
        if file.get("is_external") or not file.get("url_private_download"):
            raise Refused("Slack holds only a link to it. Upload the file itself.", code="external_file")
        check_upload(file.get("size", 0))
        url, headers = URL(file["url_private_download"]), {"Authorization": f"Bearer {self._token}"}
        with _network_errors_as_unavailable():
            for _ in range(_MAX_REDIRECTS):
                async with self._session.get(
                    self._require_slack_url(url),
                    headers=headers,
                    allow_redirects=False,
                    timeout=_DOWNLOAD_TIMEOUT,
                ) as response:
                    if "Location" not in response.headers:
                        return await _read_file(response, file)
                    url = url.join(URL(response.headers["Location"]))
        raise Refused("Slack redirected too often.", code="download_failed")

    def _require_slack_url(self, url: URL) -> URL:
        if not is_slack(url, self._url):
            raise Refused("It is not stored at Slack.", code="not_slack")
        return url

    def _bucket(self, method: str, channel: str) -> TokenBucket:
        key = method, channel if method == "chat.postMessage" else ""
        return self._buckets.setdefault(key, bucket_within(*LIMITS.get(method, _OTHER_LIMIT)))


def history_method(thread: str | None) -> tuple[str, Json]:
    """Return the API method that lists a thread's messages, or else a channel's, and its arguments."""
    return ("conversations.replies", {"ts": thread}) if thread else ("conversations.history", {})


def is_slack(url: URL, api_url: URL) -> bool:
    """Return whether `url` is at the API's own address or, over TLS, at a host below it."""
    if (url.scheme, url.port) != (api_url.scheme, api_url.port):
        return False
    return url.host == api_url.host or (url.scheme == "https" and f"{url.host}".endswith(f".{api_url.host}"))


async def _read_file(response: aiohttp.ClientResponse, file: Json) -> bytes:
    _check_status(response)
    data = bytearray()
    async for piece in response.content.iter_any():
        data += piece
        check_upload(len(data))
    # To a token that may not read files, Slack sends its sign-in page with status 200.
    if response.content_type == "text/html" and len(data) != file.get("size"):
        raise Refused("Slack sent a sign-in page. The app needs the files:read scope.", code="missing_scope")
    return bytes(data)


def _check_status(response: aiohttp.ClientResponse) -> None:
    if response.status != 200:
        kind = Unavailable if response.status >= 500 or response.status == 429 else Refused
        raise kind(f"Slack answered with status {response.status}.")


def _classify_error(method: str, error: SlackApiError) -> ThreadkeepError:
    body = getattr(error.response, "data", None)
    code = body.get("error") if isinstance(body, dict) else None
    if not code or code in _TEMPORARY_ERRORS:
        return Unavailable(f"Slack failed at {method}: {code or 'its reply made no sense'}.")
    return (BadToken if code in _BAD_TOKEN_ERRORS else Refused)(f"Slack refused {method}: {code}.", code=code)


@contextmanager
def _network_errors_as_unavailable() -> Iterator[None]:
    """Turn network errors in the block into `Unavailable`."""
    try:
        yield
    except (aiohttp.ClientError, TimeoutError) as error:
        raise Unavailable(f"Slack cannot be reached ({type(error).__name__}).") from None


@contextmanager
def _refusals_as_bad_token(variable: str) -> Iterator[None]:
    """Turn a refusal in the block into a `BadToken` that names the environment variable."""
    try:
        yield
    except (Refused, BadToken) as error:
        raise BadToken(f"{variable} does not work. {error.message}") from None
