"""Fixtures for every test. Each test has its own data, and none can reach a live model."""

import gc
import os
import shutil
from contextlib import closing
from functools import partial

import pytest

from assistant.ops.schema import migrate
from memory.store.database import Database
from tests.support.model_server import ModelServer
from tests.support.postgres import Cluster

# A test module may import litellm before the product has told it not to download its price table.
os.environ.update(LITELLM_LOCAL_MODEL_COST_MAP="True", LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION")
gc.set_threshold(50_000)  # Scanning litellm's objects over and over would slow every test.


@pytest.fixture(scope="session", autouse=True)
def no_outside_configuration():
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("THREADKEEP_", "SLACK_")) or name.endswith(("_API_KEY", "_API_BASE")):
                patch.delenv(name)
        yield


@pytest.fixture(scope="session", autouse=True)
def no_timed_ledger():
    """Keep the ledger from storing its counts by the clock, between two looks of a test at the database."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("assistant.access.ledger.Ledger.flush_seconds", 10**6)
        yield


@pytest.fixture(scope="session")
def postgres():
    with Cluster(synced=False) as cluster:
        yield cluster


def migrated(url):
    """Migrate the database at `url`, and return the URL."""
    with closing(Database(url)) as database:
        migrate(database)
    return url


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "threadkeep.db"
    migrated(f"sqlite:///{path}")
    return path


@pytest.fixture(scope="session")
def postgres_template(postgres):
    return migrated(postgres.create_database())


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """The URL of an empty, migrated database of each kind.

    Mark a test `@sqlite_only` where the kind cannot matter.
    """
    if request.param == "sqlite":
        return f"sqlite:///{shutil.copy(request.getfixturevalue('sqlite_template'), tmp_path)}"
    template = request.getfixturevalue("postgres_template")
    return request.getfixturevalue("postgres").create_database(like=template)


@pytest.fixture
def database(database_url):
    with closing(Database(database_url)) as database:
        yield database


@pytest.fixture
async def model():
    async with ModelServer(window=4000) as model:
        yield model


@pytest.fixture
def start_server(tmp_path, database_url, model):
    """Starts a server: `async with start_server(**settings) as server`. All in a test share their data."""
    from tests.support.server import running_server

    return partial(running_server, tmp_path, model, database_url=database_url)


@pytest.fixture
async def server(start_server):
    async with start_server() as server:
        yield server
