"""Checking what a server depends on. Nothing is migrated or stored."""

import asyncio
import os
import shutil
import stat
import sys
from collections.abc import AsyncIterator
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import func, text
from sqlalchemy.exc import DatabaseError
from sqlmodel import Session, col, select

from assistant.access.keys import KEY_FILE, Keys
from assistant.mcp_client.server_list import load_servers
from assistant.models import open_models
from assistant.models.settings import EMBEDDED
from assistant.ops.model_trials import try_reply, try_schema, try_summary, try_tool_round
from assistant.ops.schema import address_of, revisions, stored_revision
from assistant.persona import load_persona, load_tools
from assistant.settings import Settings
from memory.errors import ThreadkeepError
from memory.llm.model import Model
from memory.search.encoder import NO_ENCODER, load_encoder
from memory.store.database import Database
from memory.store.tables import LeaseRow

_SHORTEST_KEY = 20
_LOW_DISK_BYTES = 2**30

Health = Literal["ok", "warning", "failed"]
_Notes = AsyncIterator[tuple[Health, str]]


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """One line of the doctor's report."""

    part: str
    verdict: Health
    text: str


async def examine(settings: Settings) -> AsyncIterator[Diagnosis]:
    """Check the settings, the database, the models, the encoder and any MCP servers, and yield what is found.

    One part's failure does not keep the others from being checked.
    """
    checks = {
        "settings": _check_settings,
        "database": _check_database,
        "models": _check_models,
        "encoder": _check_encoder,
        "mcp": _check_mcp_servers,
    }
    for part, check in checks.items():
        try:
            async for verdict, note in check(settings):
                yield Diagnosis(part, verdict, note)
        except (ThreadkeepError, OSError) as error:
            yield Diagnosis(part, "failed", str(error))


async def _check_settings(settings: Settings) -> _Notes:
    load_persona(settings.assistant_file)
    tools, key_file = load_tools(settings.tools_file), settings.data_path(KEY_FILE)
    slack = "on" if settings.slack_tokens else "off"
    yield "ok", f"The data folder is {key_file.parent}; {len(tools)} tools of yours; Slack is {slack}."
    known = {f"THREADKEEP_{name.upper()}" for name in (*Settings.model_fields, "url", "user")}
    for name in sorted(name for name in os.environ if name.startswith("THREADKEEP_") and name not in known):
        yield "warning", f"{name} is not a setting."
    if (settings.api_key or key_file.exists()) and len(Keys(settings).current) < _SHORTEST_KEY:
        yield "warning", "The service key is short enough to guess. `threadkeep key new` makes a good one."
    if not settings.api_key and not settings.database.startswith("sqlite"):
        yield "warning", "Each data folder makes its own key. Give all nodes one THREADKEEP_API_KEY."
    if os.name == "posix" and key_file.parent.stat().st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        yield "warning", "Other users can write to the data folder."
    if (free := shutil.disk_usage(key_file.parent).free) < _LOW_DISK_BYTES:
        yield "warning", f"Only {free // 2**20} MB of disk are free."


async def _check_database(settings: Settings) -> _Notes:
    with closing(Database(settings.database)) as database:
        stored = await asyncio.to_thread(stored_revision, database)
        if stored != revisions()[0]:
            state = f"has the schema {stored}" if stored else "is empty"
            yield "ok", f"{address_of(database)} {state}. The next start migrates it."
            return
        if database.is_sqlite and (problem := await database.read(_sqlite_damage)):
            yield "failed", f"{address_of(database)} is damaged. Restore a backup. {problem}"
            return
        yield "ok", f"{address_of(database)} has the current schema, {stored}."
        failing = select(func.count()).where(col(LeaseRow.failures) > 0)
        if count := await database.read(lambda session: session.exec(failing).one()):
            yield "warning", f"{count} upkeep jobs failed at their last try. The server's log says why."


def _sqlite_damage(session: Session) -> str | None:
    """Run SQLite's quick check, and return its first complaint, or None."""
    try:
        verdict = session.connection().execute(text("PRAGMA quick_check(1)")).scalar_one()
    except DatabaseError as error:
        verdict = error.orig
    return None if verdict == "ok" else " ".join(str(verdict).split())


async def _check_models(settings: Settings) -> _Notes:
    """Try each model by itself, so that the fallback cannot answer for one that fails."""
    names = dict.fromkeys(filter(None, (settings.model, settings.cheap_model, settings.fallback_model)))
    hosted = [name for name in names if not name.startswith(EMBEDDED)]
    for name in names:
        # `api_base` belongs to the first hosted model, which therefore has to stay first.
        first = hosted[0] if name in hosted else name
        bases = {
            "base_model": settings.base_model_of(first),
            "cheap_base_model": settings.base_model_of(name),
        }
        alone = settings.model_copy(
            update={"model": first, "cheap_model": name, "fallback_model": None} | bases
        )
        try:
            async with open_models(alone) as models:
                # A model that only does upkeep is never offered tools.
                async for note in _run_trials(
                    models.cheap, replies=name in (settings.model, settings.fallback_model)
                ):
                    yield note
        except ThreadkeepError as error:
            yield "failed", error.message


async def _run_trials(model: Model, *, replies: bool) -> _Notes:
    """Try the model on each kind of call, and yield a note for each.

    Raises if the model does not answer at all, since every trial would then fail alike.
    """
    verdict, note = await try_reply(model)
    yield verdict, f"{model.info.name} {note}"
    trials = {"a tool round": try_tool_round} if replies else {}
    for what, trial in (trials | {"a schema": try_schema, "a summary": try_summary}).items():
        try:
            verdict, note = await trial(model)
            yield verdict, f"{model.info.name} {note}"
        except ThreadkeepError as error:
            yield "failed", f"{model.info.name} failed at {what}. {error.message}"


async def _check_encoder(settings: Settings) -> _Notes:
    if settings.encoder == NO_ENCODER:
        yield "ok", "None is set, so search uses keywords only."
    elif await load_encoder(settings.encoder):
        yield "ok", f"{settings.encoder} is loaded."
    else:
        yield "failed", f"{settings.encoder} cannot be loaded, so search would use keywords only."


async def _check_mcp_servers(settings: Settings) -> _Notes:
    if not (entries := load_servers(settings.mcp_file)):
        if settings.mcp_file:
            yield "warning", f"{settings.mcp_file} lists no server that is turned on."
        return
    from assistant.mcp_client.examination import examine_servers
    from assistant.mcp_client.offer import Room

    budget = settings.context_tokens or sys.maxsize
    with suppress(ThreadkeepError):  # The check of the models has reported it.
        async with open_models(settings) as models:
            budget = models.main.info.budget
            if not models.main.info.calls_tools:
                yield "warning", f"{models.main.info.name} calls no tools, so it is offered none of these."
    room = Room(budget, load_persona(settings.assistant_file).system_prompt, load_tools(settings.tools_file))
    for note in await examine_servers(entries, room):
        yield note
