"""What the server benchmarks share: CPU and memory readings, percentiles and tables."""

import contextlib
import resource
import tempfile
from pathlib import Path

import numpy as np
import psutil

from assistant.settings import DEFAULT_ENCODER
from tests.support.server import ServerProcess

ENCODER = DEFAULT_ENCODER


@contextlib.asynccontextmanager
async def threadkeep(model, /, **settings):
    """Run `threadkeep serve` as users do, with the real encoder, on an empty data folder."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with tempfile.TemporaryDirectory() as folder:
        async with ServerProcess(Path(folder) / "data", model, **{"encoder": ENCODER} | settings) as server:
            yield server


def _family(pid):
    process = psutil.Process(pid)
    return [process, *process.children(recursive=True)]


def cpu_seconds(pid):
    """Return the CPU time that a process and its children have used."""
    return sum(sum(process.cpu_times()[:4]) for process in _family(pid))


def resident_bytes(pid):
    """Return the resident memory of a process and its children."""
    return sum(process.memory_info().rss for process in _family(pid))


def milliseconds(seconds, percentile=50):
    """Return a percentile of some durations, in milliseconds."""
    return float(np.percentile(seconds, percentile)) * 1000


def print_table(rows):
    """Print dicts that have the same keys as a Markdown table."""

    def cell(value):
        return f"{value:,.{2 if abs(value) < 10 else 1}f}" if isinstance(value, float) else str(value)

    print("|", " | ".join(rows[0]), "|\n|" + "---|" * len(rows[0]))
    for row in rows:
        print("|", " | ".join(map(cell, row.values())), "|", flush=True)
