"""Posting, streaming and updating the Slack messages that show one message of the log."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sqlmodel import Session, col, delete, select, update

from assistant.slack.api import Identity, Refused, SlackApi, history_method
from assistant.slack.inbox import note_posted
from assistant.slack.markup import paginate
from assistant.slack.tables import Post, ReplyTarget
from memory.errors import NotFound
from memory.llm.model import Json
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
    """The text that Slack shows. None if it is unknown, because an earlier attempt posted it."""
    is_streaming: bool


class Posts:
    """The Slack messages of one `ReplyTarget`. A long text takes several, one for each page."""

    def __init__(
        self,
        database: Database,
        api: SlackApi,
        identity: Identity,
        owner: str,
        target: ReplyTarget,
        lease: Lease,
    ) -> None:
        self._database, self._api, self._identity = database, api, identity
        self._owner, self._target, self._lease = owner, target, lease
        self._pages: list[_SentPost] = []
        self._may_draft = True
        self._may_stream = target.is_reply and target.thread_ts is not None

    async def resume(self, since: str, block_id: str | None = None) -> None:
        """Take over the messages that an earlier attempt posted, even those that it never recorded.

        Those are looked for after the timestamp `since`, and must hold the block `block_id` if one is given.
        """
        earlier = select(Post).where(Post.answer_pk == self._target.pk).order_by(col(Post.pk))
        for post in await self._database.read(lambda session: session.exec(earlier).all()):
            ts = post.ts or await self._find_unrecorded(since, block_id)
            if not post.ts:
                await self._record(post.pk, ts)
            if ts:
                self._pages.append(_SentPost(post.pk, ts, None, is_streaming=self._may_stream))

    async def show_draft(self, markdown: str) -> None:
        """Show an unfinished reply, skipping any call that would wait or that a finished one may need."""
        try:
            await self._advance(paginate(markdown) if self._may_draft else [])
        except Refused:
            self._may_draft = False  # The final text gets a try of its own.

    async def show(self, markdown: str) -> None:
        """Show the final text. An empty text deletes what was posted."""
        pages = paginate(markdown)
        for page, text in zip(self._pages, pages, strict=False):
            await self._finish_page(page, text)
        for text in pages[len(self._pages) :]:
            await self._create(text)
        while len(self._pages) > len(pages):
            page = self._pages.pop()
            await self._stop_stream(page)
            # In this order, or Slack's event for the deletion would erase the reply from memory.
            await self._record(page.pk, None)
            with suppress(Refused):
                await self._call("chat.delete", ts=page.ts)

    async def show_verbatim(self, pages: Sequence[Json]) -> None:
        """Post the pages that Slack does not have yet. Each is given as the arguments of its post."""
        for page in pages[len(self._pages) :]:
            post = await self._database.write(self._add_post_row)
            await self._send(post, "chat.postMessage", page)

    async def _advance(self, pages: list[str]) -> None:
        """Bring the messages as close to `pages` as the spare calls allow."""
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
        """Append to a page's stream, or else replace its text, if a call is spare."""
        if page.is_streaming and is_last and (addition := _addition(page, text)) is not None:
            if addition and self._has_spare("chat.appendStream"):
                try:
                    await self._call("chat.appendStream", ts=page.ts, markdown_text=addition)
                    page.shown = text
                except Refused:
                    page.is_streaming = False  # Slack ends a stream after about five minutes.
        elif self._has_spare("chat.update"):
            await self._finish_page(page, text)

    async def _finish_page(self, page: _SentPost, text: str) -> None:
        """End a page's stream, if it has one, and make it show exactly `text`."""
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
        """Post a new page. Its row is stored first, so that `resume` knows to look for it after a crash."""
        post = await self._database.write(self._add_post_row)
        content = {"markdown_text": text}
        # Nothing is awaited between this check and the call, or a crowd would all count on one spare call.
        if not (may_stream and self._can_start_stream()):
            return await self._send(post, "chat.postMessage", content)
        recipient = {"recipient_user_id": self._target.user, "recipient_team_id": self._target.user_team}
        try:
            await self._send(post, "chat.startStream", content | recipient)
        except Refused:
            self._may_stream = False  # Plain posts work everywhere.
            await self._create(text)

    async def _send(self, post: Post, method: str, content: Json) -> None:
        """Send a post whose row is stored, and record what became of it."""
        try:
            sent = await self._call(method, thread_ts=self._target.thread_ts, **content, **_NO_PREVIEWS)
        except Refused:
            await self._record(post.pk, None)
            raise
        is_stream = method == "chat.startStream"
        self._pages.append(_SentPost(post.pk, sent["ts"], content.get("markdown_text"), is_stream))
        await self._record(post.pk, sent["ts"])

    def _can_start_stream(self) -> bool:
        return self._may_stream and self._has_spare("chat.startStream", "chat.stopStream")

    def _add_post_row(self, session: Session) -> Post:
        lock_owner_if_any(session, self._owner)
        self._lease.verify(session)
        if session.get(ReplyTarget, self._target.pk) is None:
            raise NotFound("The conversation has been erased.")
        session.add(post := Post(answer_pk=self._target.pk, channel=self._target.channel))
        return post

    async def _record(self, pk: int, ts: str | None) -> None:
        """Store the `ts` of the Slack message that a post became. Given None, delete the post's row."""

        def record(session: Session) -> None:
            if ts:
                note_posted(session, self._identity, self._target, ts)
            session.exec((update(Post).values(ts=ts) if ts else delete(Post)).where(col(Post.pk) == pk))

        await self._database.write(record)

    async def _find_unrecorded(self, since: str, block_id: str | None) -> str | None:
        """Return the `ts` of a message that was sent but not recorded, if Slack has one.

        Replies go out one at a time, so a message of ours that no post names is the missing one.
        """
        thread, cursor, ours = self._target.thread_ts, None, set[str]()
        method, place = history_method(thread)
        while cursor != "":
            page = await self._call(method, **place, oldest=since, cursor=cursor)
            ours |= {each["ts"] for each in page["messages"] if self._may_be_ours(each, block_id)}
            cursor = page.get("response_metadata", {}).get("next_cursor", "")
        # Slack sends a thread's first message however old it is.
        ours.discard(thread or "")
        named = select(Post.ts).where(Post.channel == self._target.channel, col(Post.ts).in_(ours))
        return max(ours - await self._database.read(lambda session: set(session.exec(named))), default=None)

    def _may_be_ours(self, message: Json, block_id: str | None) -> bool:
        block_ids = [None, *(block.get("block_id") for block in message.get("blocks", ()))]
        return message.get("bot_id") == self._identity.bot and block_id in block_ids

    def _has_spare(self, *methods: str) -> bool:
        return all(self._api.has_spare(method, self._target.channel) for method in methods)

    async def _call(self, method: str, **arguments: Any) -> dict[str, Any]:
        return await self._api.call(method, channel=self._target.channel, **arguments)


def _addition(page: _SentPost, text: str) -> str | None:
    """Return what `text` adds to the page, or None if it does not continue it."""
    return text[len(page.shown) :] if page.shown is not None and text.startswith(page.shown) else None
