"""Telling the operator's webhook of each conversation that starts to wait for a person."""

import httpx
import orjson
from sqlmodel import Session, col

from assistant.access.keys import Keys
from assistant.support.tables import WITH_ADDRESS, Handoff, describe
from memory.errors import ThreadkeepError
from memory.store.database import Database
from memory.store.leases import Job, JobKind, Lease

_SECONDS = 10
_UNANNOUNCED = WITH_ADDRESS.where(~col(Handoff.announced))


class Webhook:
    """Posts handoffs to a URL, as a job that is tried again until it succeeds."""

    def __init__(self, database: Database, keys: Keys, url: str) -> None:
        self._database, self._keys, self._url = database, keys, url
        self._client = httpx.AsyncClient(timeout=_SECONDS)
        self.job_kind = JobKind("webhook", _pending, self._announce, concurrency=4)

    async def _announce(self, job: Job, lease: Lease) -> None:
        """Post a handoff, and mark it as announced. Raises if the post fails."""
        due = _UNANNOUNCED.where(Handoff.conversation_pk == job.target)
        if not (found := await self._database.read(lambda session: session.exec(due).first())):
            return
        handoff, owner, conversation = found
        event = {"event": "handoff", "user": owner.name, "conversation": conversation, "name": handoff.name}
        await self._post(orjson.dumps(event | describe(handoff) | {"lapsed": handoff.has_lapsed}))

        def mark_announced(session: Session) -> None:
            # It may have started to wait anew meanwhile, which needs a post of its own.
            same = due.where(Handoff.since == handoff.since, Handoff.taken_at == handoff.taken_at)
            if row := session.exec(same.with_for_update(of=Handoff)).first():
                row[0].announced = True

        await self._database.write(mark_announced)

    async def _post(self, body: bytes) -> None:
        headers = {
            "Content-Type": "application/json",
            "X-Threadkeep-Signature": self._keys.sign_webhook(body),
            "Connection": "close",
        }
        # The messages leave the URL out, as it often is the secret.
        try:
            response = await self._client.post(self._url, content=body, headers=headers)
        except httpx.HTTPError as error:
            raise ThreadkeepError(f"The handoff webhook is unreachable ({type(error).__name__}).") from None
        if not response.is_success:
            raise ThreadkeepError(f"The handoff webhook answered {response.status_code}.")


def _pending(session: Session) -> list[Job]:
    return [Job(owner.name, handoff.conversation_pk) for handoff, owner, _ in session.exec(_UNANNOUNCED)]
