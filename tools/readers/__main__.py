"""The reader process: `python -m tools.readers FORMAT MEMORY_BYTES < file` prints the content as JSON."""

import os
import sys

import orjson

from memory.errors import ThreadkeepError, TooLarge
from tools.readers import limits
from tools.readers.formats import read


def _limit_resources(memory_bytes: int) -> None:
    """Lower this process's priority, and cap its CPU time and memory where the system allows."""
    if sys.platform == "win32":
        return
    import resource

    os.nice(5)  # Replies go first.
    wanted = {
        resource.RLIMIT_CORE: 0,
        resource.RLIMIT_CPU: limits.SECONDS,  # Ends a reader whose server has been killed.
    }
    if sys.platform == "linux":
        wanted[resource.RLIMIT_AS] = memory_bytes
    for kind, value in wanted.items():
        _, hard = resource.getrlimit(kind)
        if hard == resource.RLIM_INFINITY or value < hard:
            resource.setrlimit(kind, (value, value))


def main(kind: str, memory_bytes: int) -> bytes:
    """Read the file on standard input, and return its content or the error as JSON."""
    _limit_resources(memory_bytes)
    sys.setrecursionlimit(10_000)  # Old web pages nest deeply by never closing their tags.
    try:
        content = read(kind, sys.stdin.buffer.read())
    except MemoryError:
        error: ThreadkeepError = TooLarge(
            f"The file needs over {memory_bytes // 2**20} MB to read. Split it."
        )
    except RecursionError:
        error = TooLarge("The file's markup is nested too deeply.")
    except ThreadkeepError as refusal:
        error = refusal
    else:
        return orjson.dumps(content)
    return orjson.dumps({"error": error.message, "code": error.code})


if __name__ == "__main__":
    sys.stdout.buffer.write(main(sys.argv[1], int(sys.argv[2])))
