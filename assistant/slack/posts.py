"""Making the Slack messages of one answer show a text, from whatever state they are in."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sqlmodel import Session, col, delete, select, update

from assistant.slack.api import Identity, Refused, SlackApi, history_of
from assistant.slack.inbox import note_posted
from assistant.slack.markup import paginate
from assistant.slack.tables import Post, ReplyTarget
from memory.errors import NotFound
from memory.store.database import Database
from memory.store.leases import Lease
from memory.store.owners import lock_owner_if_any

# A preview would have Slack fetch an address that the model made up, with whatever it put in it.
_NO_PREVIEWS = {"unfurl_links": False, "unfurl_media": False}


@dataclass(slots=True)
class _SentPost:
    pk: int
    ts: str
    shown: str | None
    """None when an earlier try left it."""
    is_streaming: bool


class Posts:
    def __init__(
        self,
        database: Database,
        api: SlackApi,
        identity: Identity,
        owner: str,
        answer: ReplyTarget,
        lease: Lease,
    ) -> None:
        self._database, self._api, self._identity = database, api, identity
        self._owner, self._answer, self._lease = owner, answer, lease
        self._pages: list[_SentPost] = []
        self._may_draft = True
        self._may_stream = answer.thread_ts is not None

    async def resume(self) -> None:
        """Take over what an earlier try posted, even if it never heard Slack say so."""
        earlier = select(Post).where(Post.answer_pk == self._answer.pk).order_by(col(Post.pk))
        for post in await self._database.read(lambda session: session.exec(earlier).all()):
            ts = post.ts or await self._find_unrecorded()
            if not post.ts:
                await self._record(post.pk, ts)
            if ts:
                self._pages.append(_SentPost(post.pk, ts, None, is_streaming=self._may_stream))

    async def show_draft(self, markdown: str) -> None:
        """Leaves out any call that would have to wait, or that a finished reply might need."""
        try:
            await self._advance(paginate(markdown) if self._may_draft else [])
        except Refused:
            self._may_draft = False  # The final text gets a try of its own.

    async def show(self, markdown: str) -> None:
        """The final text. An empty one takes back what was posted."""
        pages = paginate(markdown)
        for page, text in zip(self._pages, pages, strict=False):
            await self._settle(page, text)
        for text in pages[len(self._pages) :]:
            await self._create(text)
        while len(self._pages) > len(pages):
            page = self._pages.pop()
            await self._stop_stream(page)
            # In this order, or Slack's word of the deletion would erase the reply from memory.
            await self._record(page.pk, None)
            with suppress(Refused):
                await self._call("chat.delete", ts=page.ts)

    async def _advance(self, pages: list[str]) -> None:
        for at, text in enumerate(pages):
            is_last = at == len(pages) - 1
            if at < len(self._pages):
                await self._refresh(self._pages[at], text, is_last=is_last)
            # A posted draft costs an update to finish, where a whole reply would cost none.
            elif self._can_start_stream() or self._has_spare("chat.postMessage", "chat.update"):
                await self._create(text, may_stream=is_last)
            else:
                return

    async def _refresh(self, page: _SentPost, text: str, *, is_last: bool) -> None:
        if page.is_streaming and is_last and (addition := _addition(page, text)) is not None:
            if addition and self._has_spare("chat.appendStream"):
                try:
                    await self._call("chat.appendStream", ts=page.ts, markdown_text=addition)
                    page.shown = text
                except Refused:
                    page.is_streaming = False  # Slack ends a stream after about five minutes.
        elif self._has_spare("chat.update"):
            await self._settle(page, text)

    async def _settle(self, page: _SentPost, text: str) -> None:
        await self._stop_stream(page, _addition(page, text))
        if page.shown != text:
            await self._call("chat.update", ts=page.ts, markdown_text=text)
            page.shown = text

    async def _stop_stream(self, page: _SentPost, addition: str | None = None) -> None:
        if page.is_streaming:
            page.is_streaming = False
            with suppress(Refused):
                await self._call("chat.stopStream", ts=page.ts, markdown_text=addition or None)
                page.shown = f"{page.shown}{addition}" if addition else page.shown

    async def _create(self, text: str, *, may_stream: bool = False) -> None:
        post = await self._database.write(self._note_post)
        arguments = {"thread_ts": self._answer.thread_ts, "markdown_text": text} | _NO_PREVIEWS
        recipient = {"recipient_user_id": self._answer.user, "recipient_team_id": self._answer.user_team}
        # Nothing is awaited between this look and the call, or a crowd would all count on one spare call.
        is_stream = may_stream and self._can_start_stream()
        try:
            if is_stream:
                sent = await self._call("chat.startStream", **arguments, **recipient)
            else:
                sent = await self._call("chat.postMessage", **arguments)
        except Refused:
            await self._record(post.pk, None)
            if not is_stream:
                raise
            self._may_stream = False  # Plain posts work everywhere.
            await self._create(text)
        else:
            self._pages.append(_SentPost(post.pk, sent["ts"], text, is_stream))
            await self._record(post.pk, sent["ts"])

    def _can_start_stream(self) -> bool:
        return self._may_stream and self._has_spare("chat.startStream", "chat.stopStream")

    def _note_post(self, session: Session) -> Post:
        lock_owner_if_any(session, self._owner)
        self._lease.verify(session)
        if session.get(ReplyTarget, self._answer.pk) is None:
            raise NotFound("The conversation has been erased.")
        session.add(post := Post(answer_pk=self._answer.pk, channel=self._answer.channel))
        return post

    async def _record(self, pk: int, ts: str | None) -> None:
        """Which Slack message a post became, if any."""

        def record(session: Session) -> None:
            if ts:
                note_posted(session, self._identity, self._answer, ts)
            session.exec((update(Post).values(ts=ts) if ts else delete(Post)).where(col(Post.pk) == pk))

        await self._database.write(record)

    async def _find_unrecorded(self) -> str | None:
        """Answers go out one at a time, so a message of ours that no post names is the missing one."""
        thread, cursor, ours = self._answer.thread_ts, None, set[str]()
        method, place = history_of(thread)
        while cursor != "":
            page = await self._call(method, **place, oldest=self._answer.question, cursor=cursor)
            ours |= {each["ts"] for each in page["messages"] if each.get("bot_id") == self._identity.bot}
            cursor = page.get("response_metadata", {}).get("next_cursor", "")
        # Slack sends a thread's first message however old it is.
        ours.discard(thread or "")
        named = select(Post.ts).where(Post.channel == self._answer.channel, col(Post.ts).in_(ours))
        return max(ours - await self._database.read(lambda session: set(session.exec(named))), default=None)

    def _has_spare(self, *methods: str) -> bool:
        return all(self._api.has_spare(method, self._answer.channel) for method in methods)

    async def _call(self, method: str, **arguments: Any) -> dict[str, Any]:
        return await self._api.call(method, channel=self._answer.channel, **arguments)


def _addition(page: _SentPost, text: str) -> str | None:
    """What `text` adds to the page, or None if it does not continue it."""
    return text[len(page.shown) :] if page.shown is not None and text.startswith(page.shown) else None
