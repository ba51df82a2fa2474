"""Fixtures for every test. Each test has its own data, and none can reach a live model."""

import gc
import os
from functools import partial

import pytest

from assistant.schema import migrate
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


@pytest.fixture(scope="session")
def postgres():
    with Cluster() as cluster:
        yield cluster


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty database of each kind. Narrow it with `@sqlite_only` where the kind cannot matter."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'threadkeep.db'}"
    return request.getfixturevalue("postgres").create_database()


@pytest.fixture
def database(database_url):
    database = Database(database_url)
    migrate(database)
    yield database
    database.close()


@pytest.fixture
async def model():
    async with ModelServer(window=4000) as model:
        yield model


@pytest.fixture
def start_server(tmp_path, database_url, model):
    """`async with start_server(**settings) as server`. Each start in one test finds the same data."""
    from tests.support.server import running_server

    return partial(running_server, tmp_path, model, database_url=database_url)


@pytest.fixture
async def server(start_server):
    async with start_server() as server:
        yield server
