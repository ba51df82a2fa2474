"""Slack on loopback, for the real Bolt client: Socket Mode, the Web API methods in use, and files.

It is written from Slack's documentation, not recorded from a workspace, and is strict where that
leaves doubt. `faults` and `holds` script failures by method.
"""

import asyncio
import itertools
import json
import re
import time
from collections import defaultdict, deque
from dataclasses import dataclass, field

from aiohttp import web

from tests.support import eventually

BOT_TOKEN, APP_TOKEN = "xoxb-test", "xapp-test"
TEAM, BOT, BOT_ID = "T1", "UBOT", "B1"
ADA, GRACE, ADMIN = "UADA", "UGRACE", "UADMIN"
CHANNEL, DM = "C1", "DADA"
OTHERS_DM = "DOTHERS"
"""A direct chat between two people, which the bot is not in."""
NAMES = {ADA: "Ada", GRACE: "Grace", ADMIN: "Admin"}
ZONES = {ADA: {"tz": "Asia/Kolkata", "tz_offset": 19_800}, GRACE: {"tz": "Not/Known", "tz_offset": -12_600}}

PING = re.compile(
    r"<\\?(?:@|!(?:channel|here|everyone|group|subteam))|(?<![a-z0-9])@(?:channel|here|everyone)\b"
)
LOSE_RESPONSE = "do it, then drop the connection"

_UPDATE_CHARS, _MARKDOWN_CHARS = 4000, 12_000


class _Refusal(Exception):
    pass


@dataclass
class RetryAfter:
    seconds: float


@dataclass
class BotMessage:
    channel: str
    thread_ts: str | None
    ts: str
    text: str
    is_streaming: bool = False
    versions: list[str] = field(default_factory=list)
    created: float = field(default_factory=time.perf_counter)
    blocks: list[dict] = field(default_factory=list)

    @property
    def buttons(self):
        return [each for block in self.blocks if block["type"] == "actions" for each in block["elements"]]

    def as_json(self):
        place = {"ts": self.ts, "thread_ts": self.thread_ts}
        return place | {"text": self.text, "blocks": self.blocks, "user": BOT, "bot_id": BOT_ID}


class SlackServer:
    def __init__(self):
        self.buttons = []
        self.messages = []
        """The bot's messages that people can see."""
        self.written = []
        """People's messages, as Slack's history has them."""
        self.notices = []
        """The texts of the private notices that their receiver can see."""
        self.calls = []
        self.pings = []
        """Every text that would have notified somebody."""
        self.faults = defaultdict(deque)
        """For the next calls of a method: an error code, a status, a `RetryAfter` or `LOSE_RESPONSE`."""
        self.holds = {}
        """Events that a method waits for, after it has taken effect."""
        self.channel_names = {CHANNEL: "help"}
        """Empty for an app without the scope to read them."""
        self.files = {}
        self.downloads = []
        """The Authorization header of each download."""
        self.sockets = []
        self._acks = {}
        self._ids = itertools.count(1)
        self._last_ts = 0

    async def __aenter__(self):
        app = web.Application()
        app.router.add_route("*", "/api/{method}", self._call)
        app.router.add_get("/socket", self._socket)
        app.router.add_get("/files/{id}", self._download)
        app.router.add_post("/respond", self._respond)
        self._runner = web.AppRunner(app, shutdown_timeout=0.01, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self.settings = {
            "slack_bot_token": BOT_TOKEN,
            "slack_app_token": APP_TOKEN,
            "slack_api_url": f"{self.url}/api/",
        }
        self.environment = {
            "SLACK_BOT_TOKEN": BOT_TOKEN,
            "SLACK_APP_TOKEN": APP_TOKEN,
            "THREADKEEP_SLACK_API_URL": f"{self.url}/api/",
        }
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    # What people do

    def message(self, text, channel=DM, user=ADA, **fields):
        """Write a person's message into Slack's history and return it, without delivering its event."""
        message = {"type": "message", "channel": channel, "user": user, "text": text, "ts": self._ts()}
        self.written.append(message | fields)
        return self.written[-1]

    @staticmethod
    def mention_of(message):
        """Return the `app_mention` event for a message, which does not list its files."""
        kept = {name: value for name, value in message.items() if name not in ("files", "subtype")}
        return kept | {"type": "app_mention"}

    async def say(self, text, channel=DM, user=ADA, **fields):
        """Write a person's message and deliver it. A mention arrives twice, as it does from Slack."""
        message = self.message(text, channel, user, **fields)
        await self.deliver(message)
        if f"<@{BOT}>" in text and not channel.startswith("D"):
            await self.deliver(self.mention_of(message))
        return message

    def edit_of(self, message, text, **fields):
        new = message | {"text": text, "edited": {"ts": self._ts()}} | fields
        return self._about(message, "message_changed", message=new)

    def deletion_of(self, message):
        if isinstance(message, BotMessage):
            message = message.as_json() | {"channel": message.channel}
        return self._about(message, "message_deleted", deleted_ts=message["ts"])

    def upload(self, name, data, **fields):
        """Add a file, and return its entry for a message's `files`.

        The field `served` is a function that returns a response to send in place of the data.
        """
        id = f"F{next(self._ids)}"
        about = {"id": id, "name": name, "size": len(data), "url_private_download": f"{self.url}/files/{id}"}
        self.files[id] = about | {"data": data} | fields
        return {"id": id}

    async def command(self, text, channel=DM, user=ADA):
        """Run /threadkeep, and return its response."""

        async def run():
            await self.acknowledged(
                await self.send(self.command_payload(text, channel, user), "slash_commands")
            )

        return await self._response_to(run())

    async def press(self, channel, button, user=ADA):
        """Press one of `buttons`."""
        await self._interact("block_actions", channel, user, actions=[self._pressed(button)])

    async def press_under(self, message, user=ADA):
        """Press the button of one of `messages`, and return the response."""
        about = {"actions": [self._pressed(*message.buttons)], "message": message.as_json()}
        url = f"{self.url}/respond?under={message.ts}"
        return await self._response_to(
            self._interact("block_actions", message.channel, user, **about, response_url=url)
        )

    async def shortcut(self, callback_id, message, user=ADA):
        """Use a shortcut on a person's message, and return the response."""
        about = {"callback_id": callback_id, "message": message}
        return await self._response_to(self._interact("message_action", message["channel"], user, **about))

    def _pressed(self, button):
        return button | {"block_id": "b", "action_ts": self._ts()}

    async def _interact(self, type, channel, user, **fields):
        payload = {"type": type, "team": {"id": TEAM}, "user": {"id": user}, "channel": {"id": channel}}
        payload |= {"trigger_id": self._ts(), "response_url": f"{self.url}/respond"}
        await self.acknowledged(await self.send(payload | fields, "interactive"))

    async def _response_to(self, doing):
        count = len(self.notices)
        await doing
        await eventually(lambda: len(self.notices) > count)
        return self.notices[-1]

    def command_payload(self, text, channel=DM, user=ADA):
        sender = {"team_id": TEAM, "channel_id": channel, "user_id": user, "trigger_id": self._ts()}
        return sender | {"command": "/threadkeep", "text": text, "response_url": f"{self.url}/respond"}

    # Socket Mode

    async def deliver(self, event, **options):
        """Send an event, and wait for its acknowledgement."""
        await self.acknowledged(await self.send_event(event, **options))

    async def send_event(self, event, **options):
        callback = {"type": "event_callback", "team_id": TEAM, "event_id": f"Ev{next(self._ids)}"}
        return await self.send(callback | {"event": event}, "events_api", **options)

    async def send(self, payload, type, *, retry=0, node=-1):
        """Send a payload over a node's socket, and return a future for its acknowledgement."""
        await eventually(lambda: self.sockets)
        id = f"envelope-{next(self._ids)}"
        ack = self._acks[id] = asyncio.get_running_loop().create_future()
        envelope = {"type": type, "envelope_id": id, "payload": payload, "retry_attempt": retry}
        await self.sockets[node].send_json(envelope)
        return ack

    @staticmethod
    async def acknowledged(ack):
        async with asyncio.timeout(30):
            await ack

    async def _socket(self, request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        await socket.send_json({"type": "hello"})
        self.sockets.append(socket)
        try:
            async for frame in socket:
                if frame.type is web.WSMsgType.TEXT:
                    self._acks.pop(json.loads(frame.data)["envelope_id"]).set_result(None)
        finally:
            self.sockets.remove(socket)
        return socket

    # The Web API

    def texts(self, channel=None):
        return [message.text for message in self.messages if channel in (None, message.channel)]

    def called(self, method):
        """Return the arguments of each call of that method."""
        return [arguments for name, arguments in self.calls if name == method]

    async def _call(self, request):
        method = request.match_info["method"]
        body = await request.json() if request.content_type == "application/json" else await request.post()
        arguments = {**request.query, **body}
        self.calls.append((method, arguments))
        fault = self.faults[method].popleft() if self.faults[method] else None
        if isinstance(fault, RetryAfter):
            limited = {"ok": False, "error": "ratelimited"}
            return web.json_response(limited, status=429, headers={"Retry-After": str(fault.seconds)})
        if isinstance(fault, int):
            return web.Response(status=fault, text="<html>Something went wrong", content_type="text/html")
        try:
            token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
            _require(request.headers.get("Authorization") == f"Bearer {token}", "invalid_auth")
            _require(fault in (None, LOSE_RESPONSE), fault)
            result = getattr(self, "_" + method.replace(".", "_").lower())(**arguments)
        except _Refusal as refusal:
            return web.json_response({"ok": False, "error": str(refusal)})
        if method in self.holds:
            await self.holds[method].wait()
        if fault == LOSE_RESPONSE:
            request.transport.close()
        return web.json_response({"ok": True} | (result or {}))

    def _auth_test(self):
        return {"team_id": TEAM, "user_id": BOT, "bot_id": BOT_ID}

    def _apps_connections_open(self, **_):
        return {"url": f"{self.url.replace('http', 'ws')}/socket"}

    def _users_info(self, user):
        _require(user in NAMES, "user_not_found")
        found = {"id": user, "real_name": NAMES[user], "is_admin": user == ADMIN}
        return {"user": found | ZONES.get(user, {})}

    def _files_info(self, file):
        _require(file in self.files, "file_not_found")
        return {
            "file": {key: value for key, value in self.files[file].items() if key not in ("data", "served")}
        }

    def _conversations_info(self, channel):
        _require(self.channel_names, "missing_scope")
        _require(channel in self.channel_names, "channel_not_found")
        return {"channel": {"id": channel, "name": self.channel_names[channel]}}

    def _chat_postmessage(self, channel, unfurl_links, unfurl_media, thread_ts=None, **content):
        _require(not (unfurl_links or unfurl_media), "invalid_arguments")
        message = BotMessage(channel, thread_ts, self._ts(), "")
        if "markdown_text" in content:
            _require(len(content) == 1, "markdown_text_conflict")
            self._write(message, content["markdown_text"], _MARKDOWN_CHARS)
        else:
            # Beside blocks, `text` is only for notifications, but a mention in it still notifies.
            self._write(message, content["text"], _UPDATE_CHARS)
            message.blocks, message.text = content["blocks"], _shown(content["blocks"])
        self.messages.append(message)
        return {"ts": message.ts}

    def _chat_startstream(self, thread_ts, recipient_user_id, recipient_team_id, **arguments):
        started = self._chat_postmessage(thread_ts=thread_ts, **arguments)
        self.messages[-1].is_streaming = True
        return started

    def _chat_appendstream(self, channel, ts, markdown_text):
        message = self._find(channel, ts)
        _require(message.is_streaming, "message_not_in_streaming_state")
        self._write(message, message.text + markdown_text, _MARKDOWN_CHARS)

    def _chat_stopstream(self, channel, ts, markdown_text=""):
        self._chat_appendstream(channel, ts, markdown_text)
        self._find(channel, ts).is_streaming = False

    def _chat_update(self, channel, ts, markdown_text):
        message = self._find(channel, ts)
        _require(not message.is_streaming, "streaming_state_conflict")
        self._write(message, markdown_text, _UPDATE_CHARS)

    def _chat_delete(self, channel, ts):
        self.messages.remove(self._find(channel, ts))

    def _chat_postephemeral(self, channel, user, text, thread_ts=None, blocks=()):
        """Show a notice. Slack accepts one for a thread that has no replies, but shows it to nobody."""
        if thread_ts is None or self._listed(channel, thread_ts):
            self._notify(text)
            self.buttons += [(channel, each) for block in blocks for each in block["elements"]]

    def _conversations_history(self, channel, oldest="0", **span):
        _require(channel != OTHERS_DM, "channel_not_found")
        return self._conversations_replies(channel, None, oldest, **span)

    def _conversations_replies(self, channel, ts, oldest, latest="9", inclusive="0", **_):
        ends = (oldest, latest) if inclusive == "1" else ()
        there = self._listed(channel, ts)
        return {"messages": [each for each in there if oldest < each["ts"] < latest or each["ts"] in ends]}

    def _listed(self, channel, thread):
        """Return a thread's replies or, if `thread` is None, the channel's own messages."""
        everyones = [*self.written, *(each.as_json() | {"channel": each.channel} for each in self.messages)]
        return [each for each in everyones if (each["channel"], each.get("thread_ts")) == (channel, thread)]

    async def _download(self, request):
        self.downloads.append(request.headers.get("Authorization"))
        file = self.files[request.match_info["id"]]
        if "download" in self.holds:
            await self.holds["download"].wait()
        if self.downloads[-1] != f"Bearer {BOT_TOKEN}":
            return web.Response(text="<html>Sign in to Slack", content_type="text/html")
        return file["served"]() if "served" in file else web.Response(body=file["data"])

    async def _respond(self, request):
        notice = await request.json()
        if notice["response_type"] != "ephemeral":
            return web.Response(status=400)
        if notice.get("replace_original", True):
            self.messages = [each for each in self.messages if each.ts != request.query.get("under")]
        self._notify(notice["text"])
        return web.Response(text="ok")

    def _notify(self, text):
        self.pings += [text] if PING.search(text) else []
        self.notices.append(text)

    def _write(self, message, text, limit):
        _require(text.strip(), "no_text")
        _require(len(text) <= limit, "msg_too_long")
        self.pings += [text] if PING.search(text) else []
        message.text = text
        message.versions.append(text)

    def _find(self, channel, ts):
        found = [each for each in self.messages if (each.channel, each.ts) == (channel, ts)]
        _require(found, "message_not_found")
        return found[0]

    def _about(self, previous, subtype, **fields):
        head = {"type": "message", "subtype": subtype, "channel": previous["channel"], "ts": self._ts()}
        return head | {"hidden": True, "previous_message": previous} | fields

    def _ts(self):
        self._last_ts = max(self._last_ts + 1, time.time_ns() // 1000)
        return f"{self._last_ts // 10**6}.{self._last_ts % 10**6:06}"


def _shown(blocks):
    """Return the text of rich text blocks, whose `text` and `link` elements Slack does not parse."""
    sections = [each for block in blocks if block["type"] == "rich_text" for each in block["elements"]]
    pieces = [piece for section in sections for piece in section["elements"]]
    _require(all(each["type"] in ("text", "link") and each["text"] for each in pieces), "invalid_blocks")
    return "".join(each["text"] for each in pieces)


def _require(condition, code):
    if not condition:
        raise _Refusal(code)
