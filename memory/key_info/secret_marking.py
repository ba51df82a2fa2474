"""Recording where each message holds a secret, so that recall, summaries and briefs can leave it out."""

import re
import time
from collections.abc import Iterator, Sequence

from sqlalchemy import Text, bindparam, cast
from sqlmodel import Session, col, select

from memory.derived.hiding import record_masking
from memory.key_info.capture.reader import Capture
from memory.key_info.capture.secrets import find_secrets, is_unusual, limit_spans
from memory.key_info.capture.short_replies import SHORT_REPLY_CHARS, asks_for_secret
from memory.packing import batches
from memory.store.database import Database
from memory.store.owners import lock_owner_if_any
from memory.store.tables import Message, Owner
from memory.text import Span

_REPEAT_WINDOW = 200
"""For how many messages a secret is recognised when it is repeated with no word about what it is."""
_MOST_KNOWN = 50
_LONGEST_SOURCE_TOKENS = 5000
_QUESTION_CHARS = 400
_MESSAGES_A_WRITE = 200
_TOKENS_A_WRITE = 50_000

_CODE = re.compile(r"\d[\d -]+\d(?![!-~])|(?=[!-~]*\d)[!-~]{2,}[^\W_]", re.ASCII)
_ONE_WORD = re.compile(r"\s*([!-~]{6,}?)\.?\s*")
_EARLIER = (
    select(Message.text, Message.secrets)
    .where(
        Message.conversation_pk == bindparam("conversation_pk"),
        col(Message.seq).between(bindparam("first"), bindparam("last")),
        Message.tokens < _LONGEST_SOURCE_TOKENS,
        cast(col(Message.secrets), Text) != "[]",
    )
    .order_by(col(Message.seq))
)
_UNMARKED = (
    select(Owner.name, Message.conversation_pk, Message.pk, Message.tokens)
    .join(Owner)
    .where(col(Message.secrets).is_(None))
    .order_by(col(Message.conversation_pk), col(Message.seq))
    .limit(_MESSAGES_A_WRITE)
)
_CAPTURE = Capture(())


def mark_secrets(session: Session, messages: Sequence[Message], previous: Message | None = None) -> None:
    """Set `secrets` on consecutive messages of one conversation, which follow `previous`.

    It marks the secrets that the text alone reveals, answers to a request for a secret, and repetitions of
    earlier secrets. A caller may have found the first kind already, outside the transaction.
    """
    if not messages:
        return
    first = messages[0]
    nearby = {
        "conversation_pk": first.conversation_pk,
        "first": first.seq - _REPEAT_WINDOW,
        "last": first.seq - 1,
    }
    known: dict[str, None] = {}
    for text, spans in session.connection().execute(_EARLIER, nearby):
        known |= _distinctive_secrets(text, spans)
    for message in messages:
        own = find_secrets(message.text) if message.secrets is None else message.secrets
        found = {(start, end) for start, end in own} | set(_secrets_in_answer(message, previous))
        known |= _distinctive_secrets(message.text, sorted(found))
        for secret in list(known)[-_MOST_KNOWN:]:
            found.update(_repetitions(message.text, secret))
        message.secrets = [list(span) for span in limit_spans(found)]
        previous = message


def mark_reported_secret(session: Session, message: Message, span: Span) -> None:
    """Mark a secret that a model pointed out, and its later repetitions. Needs the owner's lock."""
    onwards = col(Message.seq).between(message.seq, message.seq + _REPEAT_WINDOW)
    chosen = select(Message).where(Message.conversation_pk == message.conversation_pk, onwards)
    messages = session.exec(chosen.order_by(col(Message.seq))).all()
    before = [each.secrets or [] for each in messages]
    messages[0].secrets = [*before[0], list(span)]
    mark_secrets(session, messages)
    changed = [each for each, spans in zip(messages, before, strict=True) if each.secrets != spans]
    record_masking(session, session.get_one(Owner, message.owner_pk), changed)


async def mark_stored_secrets(database: Database, seconds: float = 10) -> None:
    """Mark the secrets in messages from an older database or export, and void what was derived from them.

    It stops after about `seconds`, and the next call carries on.
    """
    deadline = time.monotonic() + seconds
    while unmarked := await database.read(lambda session: session.exec(_UNMARKED).all()):
        owner, conversation_pk, *_ = unmarked[0]
        together = [row for row in unmarked if row[1] == conversation_pk]
        batch = next(batches(together, lambda row: row[3], _TOKENS_A_WRITE))
        await database.write(_mark_stored, owner, [row[2] for row in batch])
        if time.monotonic() >= deadline:
            return


def _mark_stored(session: Session, name: str, pks: Sequence[int]) -> None:
    """Lock an owner, and mark the secrets in some consecutive messages of theirs."""
    owner = lock_owner_if_any(session, name)
    messages = session.exec(select(Message).where(col(Message.pk).in_(pks)).order_by(col(Message.seq))).all()
    if owner is None or not messages:
        return
    before = (Message.conversation_pk == messages[0].conversation_pk, Message.seq == messages[0].seq - 1)
    mark_secrets(session, messages, session.exec(select(Message).where(*before)).first())
    record_masking(session, owner, [message for message in messages if message.secrets])


def _secrets_in_answer(message: Message, previous: Message | None) -> list[Span]:
    """Return the codes in a short answer to a request for a secret, unless it calls them something else."""
    if message.role != "user" or len(message.text) > SHORT_REPLY_CHARS:
        return []
    question = (
        previous.text[-_QUESTION_CHARS:] if previous and previous.role in ("assistant", "agent") else ""
    )
    if not asks_for_secret(question):
        return []
    spans = [code.span() for code in _CODE.finditer(message.text)]
    if not spans and (word := _ONE_WORD.fullmatch(message.text)) and is_unusual(word[1]):
        spans = [word.span(1)]
    named = _CAPTURE.in_message(message.text, question)
    return [span for span in spans if not any(each.overlaps(*span) for each in named)]


def _distinctive_secrets(text: str, spans: Sequence[Sequence[int]]) -> dict[str, None]:
    """Return, in order, the secrets that are unusual enough to be recognised in any other text."""
    values = (text[start:end] for start, end in spans[-_MOST_KNOWN:])
    return dict.fromkeys(value for value in values if len(value) >= 4 and is_unusual(value))


def _repetitions(text: str, secret: str) -> Iterator[Span]:
    """Yield each place where `secret` occurs with no ASCII letter or digit next to it."""
    if secret in text:
        # The look-behind comes last, so that the search can skip ahead to the secret itself.
        whole = rf"{re.escape(secret)}(?<![A-Za-z\d].{{{len(secret)}}})(?![A-Za-z\d])"
        yield from (match.span() for match in re.finditer(whole, text, re.DOTALL))
