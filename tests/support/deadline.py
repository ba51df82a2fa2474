"""A pytest plugin that fails a stuck test by name, so that it cannot hold up the whole run.

A coroutine is cancelled after `deadline_seconds`, which shows where it was waiting. Whatever is still stuck
after twice that time ends its process, with each thread's stack. pytest's `faulthandler_timeout` shows no
task, and does not watch the teardown of a test that has failed.
"""

import asyncio
import faulthandler
import inspect
import os
from functools import partial, wraps

import pytest

_STDERR = pytest.StashKey[int]()


def pytest_addoption(parser):
    parser.addini("deadline_seconds", "How long one test may take.", type="float", default=420)


def pytest_configure(config):
    config.stash[_STDERR] = os.dup(2)  # The original is captured while a test runs.
    config.add_cleanup(partial(os.close, config.stash[_STDERR]))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    return (yield from _watched(item))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    if inspect.iscoroutinefunction(item.obj):
        item.obj = _cancelled_after(item.config.getini("deadline_seconds"), item.obj)
    return (yield from _watched(item))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_teardown(item):
    return (yield from _watched(item))


def _watched(item):
    seconds = 2 * item.config.getini("deadline_seconds")
    faulthandler.dump_traceback_later(seconds, file=item.config.stash[_STDERR], exit=True)
    try:
        return (yield)
    finally:
        faulthandler.cancel_dump_traceback_later()


def _cancelled_after(seconds, test):
    @wraps(test)
    async def in_time(**fixtures):
        async with asyncio.timeout(seconds):
            await test(**fixtures)

    return in_time
