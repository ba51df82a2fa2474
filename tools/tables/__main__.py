"""The query process. It takes tables and a query, pickled, and prints the result or the error as JSON."""

import json
import os
import pickle
import sys
import time
from dataclasses import asdict
from pathlib import Path

from memory.errors import ThreadkeepError
from tools.tables import limits
from tools.tables.engine import Engine


def _confine(seconds: int) -> None:
    """Have the system refuse this process any further file or socket, and cap its time and memory.

    The engine's own settings do much the same, but some of its functions allocate beyond them.
    """
    if sys.platform == "win32":
        return
    import resource

    wanted = {resource.RLIMIT_CORE: 0, resource.RLIMIT_CPU: int(time.process_time()) + 1 + seconds}
    if sys.platform == "linux":
        mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        wanted[resource.RLIMIT_AS] = mapped + limits.MEMORY_BYTES
    for kind, value in (wanted | {resource.RLIMIT_NOFILE: 0}).items():
        if (hard := resource.getrlimit(kind)[1]) == resource.RLIM_INFINITY or value < hard:
            resource.setrlimit(kind, (value, hard))
    os.nice(5)  # Replies go first.


def main() -> str:
    tables, sizes, sql, names, seconds = pickle.load(sys.stdin.buffer)
    try:
        engine = Engine(tables, sizes)
        _confine(seconds)
        return json.dumps(asdict(engine.run(sql, names)))
    except MemoryError:
        error: ThreadkeepError = limits.too_much_memory()
    except ThreadkeepError as refusal:
        error = refusal
    return json.dumps({"error": error.message, "code": error.code, "details": error.details})


if __name__ == "__main__":
    sys.stdout.write(main())
