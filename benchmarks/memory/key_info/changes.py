"""Whether key info is true after a real model has read a message that may change it."""

import argparse
import asyncio
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

from assistant.models import ModelSettings, open_models
from assistant.ops.schema import migrate
from assistant.settings import DEFAULT_ENCODER
from memory.erasure.descriptions import sentence_vector
from memory.key_info.cache import KeyInfoCache
from memory.key_info.editing import remember
from memory.llm.budget import Budget
from memory.llm.model import Model
from memory.messages.log import MessageLog, NewMessage
from memory.search.encoder import load_encoder
from memory.store.database import Database
from memory.summaries.digest import digest

_CASES = Path(__file__).with_name("changes.toml")


@dataclass(frozen=True)
class Case:
    known: list[str]
    """`key: value` lines."""
    message: str
    own: list[str]
    """Each must be in exactly one of the user's own current values afterwards."""
    gone: list[str]
    """None may be in any of them."""


async def run(options: argparse.Namespace) -> None:
    cases = [Case(**each) for each in tomllib.loads(_CASES.read_text("utf-8"))[options.part]][options.cases]
    encoder = await load_encoder(DEFAULT_ENCODER)
    assert encoder, "the benchmark needs the default encoder"
    settings = ModelSettings(**{"model": options.model} if options.model else {})
    with tempfile.TemporaryDirectory() as folder:
        database = Database(f"sqlite:///{folder}/threadkeep.db")
        migrate(database)
        key_info = KeyInfoCache(database, embed=lambda text: sentence_vector(encoder, text))
        async with open_models(settings) as models:
            # All at once, so that requests with the same example follow one another and share its cache.
            outcomes = await asyncio.gather(
                *(_is_right(database, key_info, models.cheap, str(at), case) for at, case in enumerate(cases))
            )
        database.close()
    print(f"{models.cheap.info.name}: {sum(outcomes)} of {len(outcomes)} right")


async def _is_right(database: Database, key_info: KeyInfoCache, model: Model, owner: str, case: Case) -> bool:
    for key, _, value in (line.partition(": ") for line in case.known):
        await remember(database, owner, value, key)
    message = NewMessage("m", "user", case.message)
    stored = (await MessageLog(database, key_info).import_messages(owner, "chat", [message])).stored
    known = await database.read(key_info.known, stored[0].owner_pk, stored)
    read = await digest(model, stored, known, Budget(model.info.budget).one_summary)
    await database.write(key_info.store_reading, stored[0].owner_pk, stored, read.facts)

    current = [fact.current for fact in await key_info.facts(owner)]
    own = [each.value for each in current if not each.about]
    is_right = all(sum(part in value for value in own) == 1 for part in case.own) and not any(
        part in value for part in case.gone for value in own
    )
    lines = [f"{each.key}: {each.value}" for each in current]
    print("right" if is_right else "WRONG", repr(case.message), lines, flush=True)
    return is_right
