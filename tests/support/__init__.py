"""Stand-ins and helpers that tests and benchmarks share."""

import asyncio
import inspect
import itertools
import os
import socket
from contextlib import suppress

import pytest

sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

# A port that the system picked could go to another test's server before ours binds it. These lie below
# the system's range, and each of the parallel test processes has its own.
_FIRST_PORT = 20_000 + 200 * int(os.environ.get("PYTEST_XDIST_WORKER", "gw-1").removeprefix("gw"))
_PORTS = itertools.cycle(range(_FIRST_PORT, _FIRST_PORT + 200))


def require(found, what):
    """Skip where an optional program is missing, except in CI, which installs them all."""
    if not found:
        (pytest.fail if os.environ.get("REQUIRE_ALL_TESTS") else pytest.skip)(f"{what} is not installed")
    return found


def free_port():
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port := next(_PORTS)))
            return port


async def eventually(check, seconds=60):
    """The first truthy result of `check`, which may be async."""
    async with asyncio.timeout(seconds):
        while True:
            result = check()
            if result := await result if inspect.isawaitable(result) else result:
                return result
            await asyncio.sleep(0.02)
