"""Stand-ins and helpers that tests and benchmarks share."""

import asyncio
import atexit
import inspect
import os
import socket
from contextlib import ExitStack, suppress

import pytest

sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

# Below the ports that systems hand out, one of which could be taken before our server binds it.
_PORTS = iter(range(12_000, 16_000))
_claims = ExitStack()
atexit.register(_claims.close)


def require(found, what):
    """Return `found`, or skip the test if that optional program is missing. CI has them all, so it fails."""
    if not found:
        (pytest.fail if os.environ.get("REQUIRE_ALL_TESTS") else pytest.skip)(f"{what} is not installed")
    return found


def free_port():
    """Return a TCP port that no other test or benchmark will get.

    This process reserves it by holding the UDP port of the same number.
    """
    for port in _PORTS:
        with socket.socket() as probe, socket.socket(type=socket.SOCK_DGRAM) as claim, suppress(OSError):
            claim.bind(("127.0.0.1", port))
            probe.bind(("127.0.0.1", port))
            _claims.enter_context(claim.dup())
            return port
    raise OSError("No port is free.")


async def eventually(check, seconds=60):
    """Call `check`, which may be async, until its result is truthy, and return that result."""
    async with asyncio.timeout(seconds):
        while True:
            result = check()
            if result := await result if inspect.isawaitable(result) else result:
                return result
            await asyncio.sleep(0.02)
