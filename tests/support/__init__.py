"""Stand-ins and helpers that tests and benchmarks share."""

import asyncio
import inspect
import os
import socket

import pytest

sqlite_only = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def require(found, what):
    """Skip where an optional program is missing, except in CI, which installs them all."""
    if not found:
        (pytest.fail if os.environ.get("REQUIRE_ALL_TESTS") else pytest.skip)(f"{what} is not installed")
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


async def eventually(check, seconds=60):
    """The first truthy result of `check`, which may be async."""
    async with asyncio.timeout(seconds):
        while True:
            result = check()
            if result := await result if inspect.isawaitable(result) else result:
                return result
            await asyncio.sleep(0.02)
