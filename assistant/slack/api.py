"""Every request to Slack: paced, sent nowhere else, and failing in one of two ways."""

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
_REDIRECTS = 5
_BAD_TOKEN = {"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"}
_PASSING = {"internal_error", "fatal_error", "service_unavailable", "request_timeout", "ratelimited"}


class Refused(ThreadkeepError):
    """Slack will not do it, however often it is asked. The code is Slack's."""


class Unavailable(ThreadkeepError):
    """Worth another try later. What was asked may or may not have been done."""

    code = "slack_unavailable"


class BadToken(Unavailable):
    """Work waits for the operator to put in a good one."""

    code = "slack_auth"


@dataclass(frozen=True, slots=True)
class Identity:
    team: str
    user: str
    """The bot, as people mention it."""
    bot: str


class SlackApi:
    """Needs a running event loop, and must be closed."""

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
        return has_spare_call(self._bucket(method, channel))

    async def call(self, method: str, **arguments: Any) -> Json:
        """Waits for as long as the rate limit takes."""
        bucket = self._bucket(method, arguments.get("channel", ""))
        while True:
            await bucket.take()
            try:
                with _reaching_slack():
                    return dict((await getattr(self.client, method.replace(".", "_"))(**arguments)).data)
            except SlackApiError as error:
                if getattr(error.response, "status_code", None) != 429:
                    raise _explain(method, error) from None
                # Other nodes draw on the same limit, so this node's count can be too low.
                bucket.pause(float(error.response.headers.get("Retry-After", 1)))

    async def identify(self, app_token: str) -> Identity:
        """Tries both tokens, since the socket client would retry a bad one for ever."""
        with _naming_token("SLACK_BOT_TOKEN"):
            bot = await self.call("auth.test")
        with _naming_token("SLACK_APP_TOKEN"):
            await self.call("apps.connections.open", app_token=app_token)
        return Identity(bot["team_id"], bot["user_id"], bot["bot_id"])

    async def respond(self, response_url: str, text: str) -> None:
        """Answer a slash command, for its sender's eyes only."""
        notice = {"response_type": "ephemeral", "text": escape(text), "mrkdwn": False}
        url = self._at_slack(URL(response_url))
        with _reaching_slack():
            async with self._session.post(url, json=notice, allow_redirects=False) as response:
                _check_status(response)

    async def download(self, file: Json) -> bytes:
        """The bytes of a file that `files.info` described."""
        if file.get("is_external") or not file.get("url_private_download"):
            raise Refused("Slack holds only a link to it. Upload the file itself.", code="external_file")
        check_upload(file.get("size", 0))
        url, headers = URL(file["url_private_download"]), {"Authorization": f"Bearer {self._token}"}
        with _reaching_slack():
            for _ in range(_REDIRECTS):
                async with self._session.get(
                    self._at_slack(url), headers=headers, allow_redirects=False, timeout=_DOWNLOAD_TIMEOUT
                ) as response:
                    if "Location" not in response.headers:
                        return await _read_file(response, file)
                    url = url.join(URL(response.headers["Location"]))
        raise Refused("Slack redirected too often.", code="download_failed")

    def _at_slack(self, url: URL) -> URL:
        if not is_slack(url, self._url):
            raise Refused("It is not stored at Slack.", code="not_slack")
        return url

    def _bucket(self, method: str, channel: str) -> TokenBucket:
        key = method, channel if method == "chat.postMessage" else ""
        return self._buckets.setdefault(key, bucket_within(*LIMITS.get(method, _OTHER_LIMIT)))


def history_of(thread: str | None) -> tuple[str, Json]:
    """The method that lists a thread's messages or else a channel's, and its arguments for that."""
    return ("conversations.replies", {"ts": thread}) if thread else ("conversations.history", {})


def is_slack(url: URL, api_url: URL) -> bool:
    """Whether `url` is at the API's own address or, over TLS, at a host below it."""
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


def _explain(method: str, error: SlackApiError) -> ThreadkeepError:
    body = getattr(error.response, "data", None)
    code = body.get("error") if isinstance(body, dict) else None
    if not code or code in _PASSING:
        return Unavailable(f"Slack failed at {method}: {code or 'its reply made no sense'}.")
    return (BadToken if code in _BAD_TOKEN else Refused)(f"Slack refused {method}: {code}.", code=code)


@contextmanager
def _reaching_slack() -> Iterator[None]:
    try:
        yield
    except (aiohttp.ClientError, TimeoutError) as error:
        raise Unavailable(f"Slack cannot be reached ({type(error).__name__}).") from None


@contextmanager
def _naming_token(variable: str) -> Iterator[None]:
    try:
        yield
    except (Refused, BadToken) as error:
        raise BadToken(f"{variable} does not work. {error.message}") from None
