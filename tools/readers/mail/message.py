"""Writing a mail as one document: its headers and body, and then a section for each attachment."""

import codecs
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from memory.errors import InvalidInput, ThreadkeepError, TooLarge
from tools.document import Content, short_title
from tools.readers import formats, limits
from tools.readers.body.content import content_of
from tools.readers.decoding import decode, normalized
from tools.readers.headings.outline import MAX_TITLE_CHARS, composed, on_one_line
from tools.readers.html.elements import parts_of
from tools.readers.html.markup import parse, remove_unseen
from tools.readers.html.styles import HtmlStyles
from tools.readers.joining import Titled, joined

MAX_DEPTH = 5
MAX_ATTACHMENTS = 100
_ROOM_FOR_NOTICES = 100_000
_depth = ContextVar("depth", default=0)
"""In how many mails the file that is being read is enclosed."""


@dataclass(frozen=True)
class Attachment:
    name: str
    read: Callable[[], Content]
    is_decoration: bool = False
    """Whether it is a picture in the body, such as a logo, which is only mentioned if it can be read."""


@dataclass(frozen=True)
class Mail:
    subject: str
    headers: dict[str, str]
    """Those that people see, such as `From` and `Date`."""
    body: str
    attachments: Sequence[Attachment]


def attached_file(name: str, data: bytes, *, is_decoration: bool = False) -> Attachment:
    """Return an attachment that is read as the same file would be if it were uploaded."""
    return Attachment(name, partial(_read_file, name, data), is_decoration)


def mail_content(mail: Mail) -> Content:
    """Return a mail's text, with its subject as the first heading and as the title."""
    sections = list(
        _attachment_sections(mail.attachments, limits.TEXT_CHARS - _ROOM_FOR_NOTICES - len(mail.body))
    )
    headers = [f"{name}: {on_one_line(value)}" for name, value in mail.headers.items() if value]
    text = "\n\n".join(filter(None, (composed("\n".join(headers)), mail.body.strip("\n"))))
    subject = on_one_line(mail.subject)
    if not (subject or text.strip() or sections):
        raise limits.empty()
    content = joined([Titled(f"Subject: {subject or '(none)'}", Content(text)), *sections])
    return replace(content, title=short_title(subject))


def date_text(moment: datetime | None) -> str:
    """Write a mail's date with its weekday, by which a word such as "Friday" in the body can be placed."""
    return f"{moment:%A, %Y-%m-%d %H:%M %z}" if moment else ""


def declared_text(data: bytes, charset: str) -> str:
    """Decode strictly, but take Latin-1 for Windows' superset of it, as mail programs do."""
    return data.decode("cp1252" if codecs.lookup(charset).name == "iso8859-1" else charset)


def body_text(data: bytes, charset: str | None, *, is_html: bool) -> str:
    """Return the text of a body. Its encoding is detected if `charset` is missing or wrong."""
    try:
        text = normalized(declared_text(data, charset or "utf-8"))
    except (LookupError, ValueError):
        text = decode(data)
    if not (is_html and text):
        return text
    # Unlike a web page's, a mail's header and footer are a part of what it says.
    styles = HtmlStyles(page := parse(text.encode("utf-8-sig")))
    remove_unseen(page, styles)
    return content_of(parts_of(page, styles)).text


def _attachment_sections(attachments: Sequence[Attachment], room: int) -> Iterator[Titled]:
    """Yield each attachment's content while `room` characters last, or else why it was not read."""
    for attachment in attachments[:MAX_ATTACHMENTS]:
        try:
            content = copy_context().run(_read_enclosed, attachment, room)
        except ThreadkeepError as error:
            if attachment.is_decoration:
                continue
            content = Content(f"[This attachment was not read. {error.message}]")
        room -= len(content.text)
        yield Titled(f"Attachment: {attachment.name[:MAX_TITLE_CHARS]}", content)
    if others := attachments[MAX_ATTACHMENTS:]:
        names = on_one_line(", ".join(each.name for each in others))[: _ROOM_FOR_NOTICES // 10]
        notice = f"[Only a mail's first {MAX_ATTACHMENTS} attachments are read. These were not: {names}]"
        yield Titled("Further attachments", Content(notice))


def _read_enclosed(attachment: Attachment, room: int) -> Content:
    _depth.set(_depth.get() + 1)
    if _depth.get() > MAX_DEPTH:
        raise TooLarge(f"It is enclosed in more than {MAX_DEPTH} mails. Upload it on its own.")
    try:
        content = attachment.read()
    except ThreadkeepError:
        raise
    except Exception as error:  # A parser's failure must not cost the mail.
        raise InvalidInput("It is damaged, or needs too much memory.") from error
    if len(content.text) > room:
        raise TooLarge(f"The mail would hold over {limits.TEXT_CHARS:,} characters. Upload it on its own.")
    return content


def _read_file(name: str, data: bytes) -> Content:
    return formats.read(formats.format_of(name, data), data)
