"""Builds exports in the formats of ChatGPT, Claude and mem0."""

import io
import json
import zipfile
from datetime import UTC, datetime

MARCH = datetime(2024, 3, 1, 9, tzinfo=UTC).timestamp()
CLAUDE_ROOT = "00000000-0000-4000-8000-000000000000"


def said(role, *parts, **fields):
    """Return a message of ChatGPT's."""
    content = {"content_type": "text", "parts": list(parts)}
    return {"author": {"role": role, "name": None}, "content": content, "metadata": {}} | fields


def chatgpt(id, *messages, title="A chat", start=MARCH):
    """Return a conversation whose messages are a minute apart. Texts alternate, from the user."""
    mapping, parent = {"root": {"id": "root", "message": None, "parent": None}}, "root"
    for number, message in enumerate(messages):
        if isinstance(message, str):
            message = said(("user", "assistant")[number % 2], message)
        key, timed = f"n{number}", {"create_time": start + 60 * number} | message
        mapping[key], parent = {"id": key, "message": timed, "parent": parent}, key
    return {"title": title, "create_time": start, "mapping": mapping, "current_node": parent, "id": id}


def claude(uuid, *messages, account="account-1"):
    """Return a conversation whose messages are a minute apart. Each is a text, or some of its fields."""
    listed = [
        {
            "uuid": f"m{number}",
            "sender": ("human", "assistant")[number % 2],
            "created_at": f"2024-04-01T09:{number:02}:00.000000Z",
            "parent_message_uuid": f"m{number - 1}" if number else CLAUDE_ROOT,
            "attachments": [],
            "files": [],
        }
        | ({"text": each, "content": [{"type": "text", "text": each}]} if isinstance(each, str) else each)
        for number, each in enumerate(messages)
    ]
    return {"uuid": uuid, "name": "A talk", "account": {"uuid": account}, "chat_messages": listed}


def memory(id, text, user="ada", day=1, **fields):
    times = {"created_at": f"2024-05-{day:02}T02:00:00.000000-07:00", "updated_at": None}
    return {"id": id, "memory": text, "hash": "0", "metadata": None, "user_id": user} | times | fields


def zipped(files, method=zipfile.ZIP_DEFLATED):
    """Return a zip of these files, each given as bytes or as a JSON value."""
    with zipfile.ZipFile(data := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content if isinstance(content, bytes) else json.dumps(content))
    return data.getvalue()
