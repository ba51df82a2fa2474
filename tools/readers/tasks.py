"""What a reader process does: tasks on one owner's files, under limits on time and memory.

A task is a line of JSON, followed by the file. The process answers in lines of JSON: any number that hold
`progress`, and then one that holds `result` or `error`.
"""

import base64
import resource
import socket
import sys
import time
from importlib import import_module
from typing import Any

import orjson

from memory.errors import ThreadkeepError, TooLarge
from tools.readers import formats, progress

REQUEST_BYTES = 100
"""The length of every request to the fork server."""
PAGE_PICTURES = "tools.readers.page_picture"


def serve(channel: socket.socket) -> None:
    """Do the tasks that arrive on `channel`, until it is closed."""

    def send(message: dict[str, object]) -> None:
        channel.sendall(orjson.dumps(message, option=orjson.OPT_APPEND_NEWLINE))

    def report(done: int, total: int) -> None:
        _allow_seconds(task["seconds"])
        send({"progress": (done, total)})

    progress.listeners.append(report)
    with channel.makefile("rb") as incoming:
        for line in incoming:
            task = orjson.loads(line)
            send(_answer(task, incoming.read(task["size"])))


def _answer(task: dict[str, Any], data: bytes) -> dict[str, object]:
    _allow_seconds(task["seconds"])
    _limit(resource.RLIMIT_CORE, 0)
    if sys.platform == "linux":
        _limit(resource.RLIMIT_AS, task["memory_bytes"])
    try:
        return {"result": _result(task, data)}
    except MemoryError:
        megabytes = task["memory_bytes"] // 2**20
        error: ThreadkeepError = TooLarge(f"The file needs over {megabytes} MB to read. Split it.")
    except RecursionError:
        error = TooLarge("The file's markup is nested too deeply.")
    except ThreadkeepError as refusal:
        error = refusal
    return {"error": error.message, "code": error.code}


def _result(task: dict[str, Any], data: bytes) -> object:
    if "page" in task:
        return base64.b64encode(
            import_module(PAGE_PICTURES).draw(task["format"], data, task["page"])
        ).decode()
    return formats.read(task["format"], data)


def _allow_seconds(seconds: float) -> None:
    """Allow this much more CPU time. It ends a reader whose fork server has been killed."""
    _limit(resource.RLIMIT_CPU, int(time.process_time() + seconds) + 2, can_be_raised=True)


def _limit(kind: int, value: int, *, can_be_raised: bool = False) -> None:
    _, hard = resource.getrlimit(kind)
    if hard == resource.RLIM_INFINITY or value < hard:
        resource.setrlimit(kind, (value, hard if can_be_raised else value))
