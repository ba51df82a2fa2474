"""The server's log: JSON lines, or plain ones on a terminal, with no message text and no keys.

Our own messages are written to hold neither. Nobody can promise that of an exception's message or of a
library's log line, so of those only the type and the place in the code are kept.
"""

import logging
import sys
import threading
import traceback
import warnings
from datetime import UTC, datetime

import orjson

from memory.errors import ThreadkeepError
from memory.text import clean

_OUR_PACKAGES = ("assistant", "tools", "memory")

log = logging.getLogger(__name__)


def configure_logging() -> None:
    """Send all logging, warnings and uncaught errors of threads through the formatters below."""
    handler = logging.StreamHandler()
    handler.setFormatter(PlainFormatter() if sys.stderr.isatty() else JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    for package in _OUR_PACKAGES:
        logging.getLogger(package).setLevel(logging.INFO)
    # Python prints these by itself, with their messages.
    warnings.showwarning = _log_warning
    threading.excepthook = lambda failure: log.error("A thread failed.", exc_info=failure.exc_value)
    sys.unraisablehook = lambda failure: log.error("A clean-up failed.", exc_info=failure.exc_value)


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": _message(record),
        }
        if trace := _trace(record):
            entry["traceback"] = trace
        return orjson.dumps(entry).decode()


class PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return "\n".join([_message(record), *_trace(record)])


def _message(record: logging.LogRecord) -> str:
    """Return the text of one of our records, or only the origin of a library's."""
    if record.name.partition(".")[0] in _OUR_PACKAGES:
        return clean(record.getMessage())
    # Not even the template: litellm adds filters that merge the arguments into other libraries' templates.
    return f"{record.name} logged a message at {record.pathname}:{record.lineno}."


def _trace(record: logging.LogRecord) -> list[str]:
    return _traceback_lines(record.exc_info[1], set()) if record.exc_info else []


def _traceback_lines(error: BaseException | None, seen: set[int]) -> list[str]:
    """Return a traceback without the exceptions' messages. Causes come first, as in Python's own."""
    if error is None or id(error) in seen:
        return []
    seen.add(id(error))
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    earlier = [
        line
        for each in (error.__cause__ or error.__context__, *members)
        for line in _traceback_lines(each, seen)
    ]
    frames = [
        f"  {frame.f_code.co_filename}:{line} in {frame.f_code.co_name}"
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    name = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
    if isinstance(error, ThreadkeepError):
        name += f": {error.code}"
    elif isinstance(error, OSError) and error.errno:
        name += f": errno {error.errno}"
    return [*earlier, *frames, name]


def _log_warning(
    message: object,
    category: type[Warning],
    filename: str,
    lineno: int,
    file: object = None,
    line: object = None,
) -> None:
    log.warning("%s at %s:%d.", category.__name__, filename, lineno)
