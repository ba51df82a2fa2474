"""A test that is stuck fails by name, and the run goes on."""

import os
import subprocess
import sys
from pathlib import Path

STUCK = """
import asyncio, threading, pytest

@pytest.fixture
def endless_teardown():
    yield
    threading.Event().wait()

async def test_task(endless_teardown):
    await asyncio.Event().wait()  # for an event that nobody sets

def test_thread():
    threading.Event().wait()

def test_later():
    pass
"""


def test_stuck_tests_are_named_and_the_others_still_run(tmp_path):
    (tmp_path / "test_stuck.py").write_text(STUCK)
    plugins = ("-p", "tests.support.deadline", "-p", "asyncio", "-p", "xdist", "--disable-plugin-autoload")
    options = ("-n1", "--dist=worksteal", "-rA", "--asyncio-mode=auto", "-o", "deadline_seconds=2")
    run = subprocess.run(
        (sys.executable, "-m", "pytest", *plugins, *options),
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parent.parent), "PYTEST_ADDOPTS": ""},
        capture_output=True,
        text=True,
        timeout=300,
    )

    assert "for an event that nobody sets" in run.stdout
    assert "in endless_teardown" in run.stderr
    assert "FAILED test_stuck.py::test_thread" in run.stdout
    assert "PASSED test_stuck.py::test_later" in run.stdout
