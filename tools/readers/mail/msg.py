"""The reader of MSG, the format in which Outlook saves a mail.

It uses the layer below `oxmsg.Message`, which cannot open a mail that is attached to another.
"""

import io
from typing import Any

import olefile
from oxmsg.domain import constants as ids
from oxmsg.domain.model import UnrecognizedCodePageError, UnsupportedEncodingError
from oxmsg.properties import Properties
from oxmsg.storage import Storage

from tools.document import Content
from tools.readers import limits
from tools.readers.containers import refusing_damage
from tools.readers.decoding import normalized
from tools.readers.mail.message import Attachment, Mail, attached_file, body_text, date_text, mail_content
from tools.readers.mail.rtf_body import rtf_body

# The bytes that come before the properties, in each kind of storage.
_TOP_HEADER, _ENCLOSED_HEADER, _PART_HEADER = 32, 24, 8
_ENCLOSED_MAIL = "__substg1.0_3701000D"
_RECIPIENT_KINDS = {1: "To", 2: "Cc", 3: "Bcc"}
_RECIPIENT_KIND, _DELIVERY_TIME, _RTF_BODY, _SHORT_FILENAME, _CONTENT_ID = (
    0x0C15,
    0x0E06,
    0x1009,
    0x3704,
    0x3712,
)


def read(data: bytes) -> Content:
    with (
        refusing_damage("MSG", UnrecognizedCodePageError, UnsupportedEncodingError),
        olefile.OleFileIO(io.BytesIO(data)) as file,
    ):
        return _content(Storage.from_ole(file), _TOP_HEADER)


def _content(storage: Any, header_bytes: int) -> Content:
    properties = Properties(storage, header_bytes)
    if _text(properties, ids.PID_MESSAGE_CLASS) == "IPM.Note.SMIME":
        raise limits.encrypted()
    people = {
        "From": [
            _person(
                properties, ids.PID_SENDER_NAME, ids.PID_SENDER_SMTP_ADDRESS, ids.PID_SENDER_EMAIL_ADDRESS
            )
        ]
    }
    for each in storage.iter_recipient_storages():
        recipient = Properties(each, _PART_HEADER)
        kind = _RECIPIENT_KINDS.get(recipient.int_prop_value(_RECIPIENT_KIND) or 1, "To")
        people.setdefault(kind, []).append(
            _person(recipient, ids.PID_DISPLAY_NAME, ids.PID_SMTP_ADDRESS, ids.PID_EMAIL_ADDRESS)
        )
    sent = properties.date_prop_value(ids.PID_CLIENT_SUBMIT_TIME) or properties.date_prop_value(
        _DELIVERY_TIME
    )
    headers = {kind: ", ".join(names) for kind, names in people.items()} | {"Date": date_text(sent)}
    attachments = [_attachment(each) for each in storage.iter_attachment_storages()]
    return mail_content(Mail(_text(properties, ids.PID_SUBJECT), headers, _body(properties), attachments))


def _person(properties: Properties, name_id: int, *address_ids: int) -> str:
    """Return a name and its address. Exchange's own kind of address means nothing to people."""
    name = _text(properties, name_id)
    address = next((each for id in address_ids if "@" in (each := _text(properties, id))), "")
    return f"{name} <{address}>" if name and address and name != address else name or address


def _body(properties: Properties) -> str:
    text: str | None
    if html := properties.binary_prop_value(ids.PID_HTML):
        text = body_text(html, properties.body_encoding, is_html=True)
    else:
        text = body_text(_text(properties, ids.PID_BODY_HTML).encode(), None, is_html=True)
    if not text and (compressed := properties.binary_prop_value(_RTF_BODY)):
        text = rtf_body(compressed)
    plain = normalized(_text(properties, ids.PID_BODY))
    return text or plain or "[The body is damaged, and was not read.]" * (text is None)


def _attachment(storage: Any) -> Attachment:
    properties = Properties(storage, _PART_HEADER)
    name = _text(properties, ids.PID_ATTACH_LONG_FILENAME, ids.PID_DISPLAY_NAME, _SHORT_FILENAME) or "unnamed"
    if enclosed := next((each for each in storage.storages if each.name == _ENCLOSED_MAIL), None):
        return Attachment(name, lambda: _content(enclosed, _ENCLOSED_HEADER))
    is_picture = _text(properties, ids.PID_ATTACH_MIME_TAG).startswith("image/")
    # Outlook names the pictures of a body itself, and starts their ids with that name.
    is_decoration = is_picture and _text(properties, _CONTENT_ID).startswith(f"{name}@")
    return attached_file(
        name, properties.binary_prop_value(ids.PID_ATTACH_DATA_BINARY) or b"", is_decoration=is_decoration
    )


def _text(properties: Properties, *property_ids: int) -> str:
    """Return the first of these properties that has a value."""
    return next(filter(None, ((properties.str_prop_value(id) or "").rstrip("\0") for id in property_ids)), "")
