"""The background jobs for Slack's deletions and slash commands.

Each is a job of its own, so that no slow upload or long reply delays an erasure.
"""

import logging

from sqlmodel import Session, col, select

from assistant.service import Service
from assistant.slack.api import Refused, SlackApi, Unavailable
from assistant.slack.commands import Commands
from assistant.slack.intake import finish_event
from assistant.slack.tables import PendingEvent
from memory.errors import Forbidden, NotFound
from memory.store.leases import Job, JobKind, Lease
from memory.store.tables import Owner

log = logging.getLogger(__name__)


class CommandJobs:
    """Carries out stored deletions and commands."""

    def __init__(self, service: Service, api: SlackApi, commands: Commands) -> None:
        self._service, self._api, self._commands = service, api, commands
        # Stored leases and the metrics' `chore` label carry this name.
        self.job_kind = JobKind("slack_errand", _waiting_jobs, self._run, concurrency=8)

    async def _run(self, job: Job, lease: Lease) -> None:
        event = await self._service.database.read(lambda session: session.get(PendingEvent, job.target))
        if event and event.kind == "command":
            await self._run_command(job.owner, event, lease)
        elif event:
            await self._delete(job.owner, event, lease)

    async def _delete(self, owner: str, event: PendingEvent, lease: Lease) -> None:
        if event.ts:
            await self._service.eraser.delete_messages(owner, event.conversation, [event.ts])
        for file in event.files or ():
            await self._service.documents.delete(owner, file)
            await self._service.eraser.delete_picture(owner, event.conversation or None, file)
        # The eraser scrubs only if the log held the message, and this one may never have left the inbox.
        await self._service.database.scrub()
        await self._service.database.write(finish_event, owner, event, lease)

    async def _run_command(self, owner: str, command: PendingEvent, lease: Lease) -> None:
        try:
            outcome = await self._commands.run(owner, command)
        except (Forbidden, NotFound, Unavailable) as error:
            outcome = error.message
        # A response that fails must not have the command run again, on whatever was said since.
        await self._service.database.write(finish_event, owner, command, lease)
        try:
            await self._api.respond(command.response_url, outcome)
        except (Refused, Unavailable) as error:
            log.warning("A command was run, but its response was not delivered. %s", error)


def _waiting_jobs(session: Session) -> list[Job]:
    waiting = (
        select(Owner.name, PendingEvent.pk).join(Owner).where(col(PendingEvent.conversation_pk).is_(None))
    )
    return [Job(owner, pk) for owner, pk in session.exec(waiting)]
