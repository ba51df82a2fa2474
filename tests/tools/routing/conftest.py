import pytest

from tests.support.encoders import default_encoder
from tools.routing.meaning import MeaningReader


@pytest.fixture
async def reader():
    return MeaningReader(await default_encoder())
