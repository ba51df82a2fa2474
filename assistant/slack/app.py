"""The connection to Slack: Bolt in Socket Mode, which acknowledges an event once it is on disk."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any

from pydantic import ValidationError
from slack_bolt import BoltResponse
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncBoltRequest
from slack_bolt.authorization import AuthorizeResult

from assistant.service import Service
from assistant.slack.api import BadToken, Identity, Refused, SlackApi, Unavailable
from assistant.slack.buttons import ASSISTANT, CONFIRM, PERSON, MessageAction, Press
from assistant.slack.command_jobs import CommandJobs
from assistant.slack.commands import Commands
from assistant.slack.events import Command, FileDeleted, read_change
from assistant.slack.handoff_commands import HandoffCommands
from assistant.slack.inbox import Inbox, OwnerAndEvent
from assistant.slack.intake import Intake
from assistant.slack.outbox import Outbox
from assistant.slack.people import People
from memory.errors import Conflict, NotFound, StorageError
from memory.llm.model import Json
from memory.store.leases import Job

log = logging.getLogger(__name__)

RECONNECT_SECONDS = 5.0
OUTBOX_DRAIN_SECONDS = 4.0

# Below this level, the libraries log whole payloads.
_library_log = logging.getLogger("slack")
_library_log.setLevel(logging.ERROR)


class Listener:
    """Stores what Slack sends, and triggers the jobs that act on it. Any node may run those."""

    def __init__(self, service: Service, api: SlackApi, identity: Identity) -> None:
        self._service, self._api, self._identity = service, api, identity
        people = People(api)
        self.outbox = Outbox(service, api, identity)
        self._inbox = Inbox(service, identity)
        self._intake = Intake(service, api, identity, people, self.outbox)
        handoffs = HandoffCommands(service, api, people)
        self._command_jobs = CommandJobs(service, api, Commands(service, people, handoffs))
        service.handoffs.find_name = handoffs.name_of_asker
        if service.settings.offers_handoff:
            service.stored_listeners.append(self.outbox.on_stored)
        for part in (self._intake, self._command_jobs, self.outbox):
            service.upkeep.add(part.job_kind)

    def as_bolt_app(self) -> AsyncApp:
        async def authorize() -> AuthorizeResult:
            return AuthorizeResult(enterprise_id=None, team_id=self._identity.team)

        app = AsyncApp(
            name="threadkeep",
            client=self._api.client,
            logger=_library_log,
            # Bolt's own check asks Slack, and acknowledges the event unheard if that fails.
            authorize=authorize,
            process_before_response=True,
            # Deletions of the bot's own messages matter.
            ignoring_self_events_enabled=False,
            request_verification_enabled=False,
        )
        app.event(re.compile(".*"))(self._on_event)
        app.command(re.compile(".*"))(self._on_command)
        app.action(CONFIRM)(self._on_press)
        app.action(ASSISTANT)(self._as_command(ASSISTANT))
        app.message_shortcut(PERSON)(self._as_command(PERSON))
        app.error(_on_error)
        return app

    async def _on_event(self, event: Json, request: AsyncBoltRequest) -> None:
        if event["type"] == "file_deleted":
            self._trigger_jobs(
                await self._inbox.store_file_deletion(FileDeleted.model_validate(event).file_id)
            )
        elif event["type"] in ("message", "app_mention") and (change := read_change(self._identity, event)):
            is_retry = request.headers.get("x-slack-retry-num", ["0"])[0] != "0"
            self._trigger_jobs(await self._inbox.store_change(change, is_retry=is_retry))

    async def _on_command(self, ack: AsyncAck, command: Json) -> None:
        self._trigger_jobs(await self._inbox.store_command(Command.model_validate(command)))
        await ack()

    def _as_command(self, word: str) -> Callable[[AsyncAck, Json], Awaitable[None]]:
        """Return the listener for a button or a shortcut that stands for the command `word`."""

        async def listener(ack: AsyncAck, body: Json) -> None:
            command = MessageAction.model_validate(body).as_command(word)
            self._trigger_jobs(await self._inbox.store_command(command))
            await ack()

        return listener

    async def _on_press(self, ack: AsyncAck, body: Json) -> None:
        press = Press.model_validate(body)
        try:
            change = await press.as_change(self._service.database, self._identity)
        except (Conflict, NotFound) as error:
            notice = error.message
        else:
            self._trigger_jobs(await self._inbox.store_change(change, is_retry=False))
            notice = f"✓ {change.message.text}"
        await ack()
        with suppress(Refused, Unavailable):  # It only takes the button's place.
            await self._api.respond(press.response_url, notice, replaces=True)

    def _trigger_jobs(self, events: list[OwnerAndEvent]) -> None:
        for owner, event in events:
            if event.conversation_pk:
                self._service.upkeep.trigger(self._intake.job_kind, Job(owner, event.conversation_pk))
            else:
                self._service.upkeep.trigger(self._command_jobs.job_kind, Job(owner, event.pk))


@asynccontextmanager
async def open_slack(service: Service, bot_token: str, app_token: str) -> AsyncIterator[None]:
    """Connect to Slack for the length of the block.

    A bad token stops the start. An outage of Slack does not: the connection is made when it ends.
    """
    async with AsyncExitStack() as stack:
        api = SlackApi(f"{str(service.settings.slack_api_url).rstrip('/')}/", bot_token)
        stack.push_async_callback(api.close)

        async def connect() -> None:
            identity = await api.identify(app_token)
            listener = Listener(service, api, identity)
            stack.push_async_callback(listener.outbox.drain, OUTBOX_DRAIN_SECONDS)
            app = listener.as_bolt_app()
            socket: Any = AsyncSocketModeHandler(app, app_token)
            stack.push_async_callback(socket.close_async)
            stack.callback(asyncio.create_task(socket.connect_async()).cancel)
            log.info("Answering in the Slack workspace %s.", identity.team)

        try:
            await connect()
        except BadToken:
            raise
        except Unavailable as error:
            log.warning("%s It is tried again in the background.", error)
            stack.callback(asyncio.create_task(_keep_trying(connect)).cancel)
        yield


async def _keep_trying(connect: Callable[[], Awaitable[None]]) -> None:
    while True:
        await asyncio.sleep(RECONNECT_SECONDS)
        try:
            return await connect()
        except BadToken as error:
            return log.error("%s", error)
        except Unavailable:
            continue


async def _on_error(error: Exception) -> BoltResponse:
    """Log a handler's error, and choose the status that decides whether Slack sends the event again.

    Any status but 200 withholds the acknowledgement. An invalid event gets 200, as a retry cannot help.
    """
    if isinstance(error, ValidationError):
        log.warning("A Slack event was ignored, as it is not a valid %s.", error.title)
        return BoltResponse(status=200)
    is_known = isinstance(error, StorageError)
    cause = error if is_known else type(error).__name__
    log.error("A Slack event was not stored. %s", cause, exc_info=None if is_known else error)
    return BoltResponse(status=500)
