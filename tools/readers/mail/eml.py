"""The reader of EML, the format in which mail travels and most programs save it."""

import codecs
import mimetypes
import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from email import message_from_bytes, policy
from email.headerregistry import HeaderRegistry
from email.utils import parsedate_to_datetime
from typing import Any

from memory.errors import InvalidInput
from tools.document import Content
from tools.readers import limits
from tools.readers.joining import Titled, joined
from tools.readers.mail.message import (
    Attachment,
    Mail,
    attached_file,
    body_text,
    date_text,
    declared_text,
    mail_content,
)

_PEOPLE = ("From", "Reply-To", "To", "Cc", "Bcc")
_ENCODING = "Content-Transfer-Encoding"
_SIGNATURES = ("pkcs7-signature", "x-pkcs7-signature", "pgp-signature")
_NEXT_IN_MAILBOX = re.compile(rb"\n(?=From \S+ .{0,60}\d\d:\d\d.{0,30}\n[\w-]+:)")
_SOFT_BREAK = re.compile(r"(?<!^--) \n(?=[^>\n])", re.MULTILINE)


def read(data: bytes) -> Content:
    """Read one mail, or all those of a mailbox in the mbox format."""
    data = data.removeprefix(codecs.BOM_UTF8).lstrip()
    mails = _NEXT_IN_MAILBOX.split(data) if data.startswith(b"From ") else [data]
    if len(mails) == 1:
        return _read_mail(data)
    return joined(Titled(f"Mail {number}", _read_in_mailbox(mail)) for number, mail in enumerate(mails, 1))


def _read_in_mailbox(data: bytes) -> Content:
    try:
        return _read_mail(data)
    except InvalidInput as error:
        return Content(f"[This mail was not read. {error.message}]")


def _read_mail(data: bytes) -> Content:
    message = message_from_bytes(data, policy=_lenient_policy())
    if not message.keys():
        raise limits.damaged("EML")
    return _content(message)


def _lenient_policy() -> Any:
    """Return a policy that takes addresses and dates as text, since their parsers fail on odd ones."""
    headers = HeaderRegistry()
    for name in (*_PEOPLE, "Date"):
        del headers.registry[name.lower()]
    return policy.default.clone(header_factory=headers)


def _content(message: Any) -> Content:
    if (
        message.get_content_type() == "multipart/encrypted"
        or message.get_param("smime-type") == "enveloped-data"
    ):
        raise limits.encrypted()
    for part in message.walk():
        # The parser decodes nothing if a space follows the name of the encoding.
        if (encoding := part.get(_ENCODING)) and encoding != encoding.strip():
            part.replace_header(_ENCODING, encoding.strip())
    pieces = list(_pieces(message))
    body = "\n\n".join(text.strip("\n") for text in pieces if isinstance(text, str) and text.strip())
    headers = {name: ", ".join(message.get_all(name, ())) for name in _PEOPLE} | {"Date": _date(message)}
    attachments = [piece for piece in pieces if isinstance(piece, Attachment)]
    return mail_content(Mail(message.get("Subject", ""), headers, body, attachments))


def _date(message: Any) -> str:
    written = str(message.get("Date", ""))
    with suppress(ValueError, OverflowError):
        return date_text(parsedate_to_datetime(written))
    return written


def _pieces(part: Any, *, is_related: bool = False) -> Iterator[str | Attachment]:
    """Yield the stretches of the body and the attachments that a part holds, in order."""
    kind, name = part.get_content_type(), part.get_filename()
    if kind == "multipart/alternative" and part.is_multipart():
        yield from _richest_alternative(part)
    elif kind.startswith("multipart/") and part.is_multipart():
        for each in part.get_payload():
            yield from _pieces(each, is_related=kind == "multipart/related")
        yield body_text((part.epilogue or "").encode(errors="surrogateescape"), None, is_html=False)
    elif kind in ("message/rfc822", "message/global"):
        yield Attachment(name or "forwarded mail", lambda: _enclosed_content(part))
    elif part.is_multipart():  # The report of a failed delivery, in blocks of headers.
        yield from ("\n".join(map(": ".join, block.items())) for block in part.get_payload())
    elif (kind in ("text/plain", "text/html") and not name and not part.is_attachment()) or kind.startswith(
        "multipart/"
    ):
        yield _text(part)
    elif part.get_content_subtype() not in _SIGNATURES:
        name = name or f"unnamed{mimetypes.guess_extension(kind) or ''}"
        yield attached_file(name, _file_bytes(part), is_decoration=is_related and kind.startswith("image/"))


def _enclosed_content(part: Any) -> Content:
    # The standard forbids base64 here, so the parser leaves it, but some programs use it.
    if "base64" in part.get(_ENCODING, "").lower():
        return read(b64decode(part.get_payload(0).get_payload()))
    return _content(part.get_payload(0))


def _richest_alternative(part: Any) -> Iterator[str | Attachment]:
    """Yield the text of the last version that has any, as they go from plain to rich, and all attachments."""
    versions = [list(_pieces(each)) for each in part.get_payload()]
    texts = ([piece for piece in pieces if isinstance(piece, str) and piece.strip()] for pieces in versions)
    yield from next(filter(None, reversed(list(texts))), ())
    yield from (piece for pieces in versions for piece in pieces if isinstance(piece, Attachment))


def _text(part: Any) -> str:
    is_html = part.get_content_subtype() == "html"
    text = body_text(part.get_payload(decode=True) or b"", part.get_content_charset(), is_html=is_html)
    if str(part.get_param("format")).lower() == "flowed":
        return _SOFT_BREAK.sub("" if str(part.get_param("delsp")).lower() == "yes" else " ", text)
    return text


def _file_bytes(part: Any) -> bytes:
    """Return an attached file. Text whose encoding the mail names becomes UTF-8, so that none is guessed."""
    data: bytes = part.get_payload(decode=True) or b""
    if part.get_content_subtype() in ("plain", "csv") and (charset := part.get_content_charset()):
        with suppress(LookupError, ValueError):
            return declared_text(data, charset).encode()
    return data
