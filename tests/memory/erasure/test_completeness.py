"""No table and no cache can be left out of erasure. A new one fails here until erasure reaches it."""

import asyncio
import gc
import sys
import threading
from types import FrameType, FunctionType, ModuleType

from sqlalchemy import Engine, MetaData

import assistant.service  # noqa: F401 (a server has exactly the rules that this imports)
from memory.derived.erasure_rules import RULES
from tests.support import sqlite_only
from tests.support.encoders import toy_encoder
from tests.support.stored import furnish, parrot

SOURCES = {"owner", "conversation", "message", "document", "upload"}
"""What an owner can delete. Everything else is derived from these."""
WITHOUT_OWNER = {
    "alembic_version",
    "claim",
    "ended_token",
    "erased_owner",
    "ledger_day",
    "slack_seen",
    "spending",
    "tombstone",
    "visitor_count",
}
"""These hold only hashes, keys and numbers, and outlive the owner."""
NEEDING_NO_RULE = {
    "attachment": "It holds only keys.",
    "upload_undo": "It goes with its document or the earlier version, and is never made from a message.",
    "citation": "It holds only ids.",
    "comparison_result": "It goes with either draft, and is found by their text, which masking changes.",
    "earlier_version": "It goes with its document, and is never made from a message.",
    "commitment": "It holds offsets into a message, and no text.",
    "document_file": "It goes with its document. A pasted message, which can be masked, has none.",
    "upload_progress": "It goes with its upload, and holds only numbers.",
    "document_index": "It goes with its document, and holds hashes and vectors but no text.",
    "ledger_owner_day": "It holds only numbers.",
    "map_result": "It goes with its document, and is found by its source's text, which masking changes.",
    "erased_text": "It is erasure's own list of work, and is emptied before a deletion returns.",
    "unchecked_message": "It goes with its message, and holds only numbers.",
    "slack_answer": "It holds Slack's ids, and no text.",
    "slack_event": "It holds events that are not in the log yet. Slack's deletions remove them.",
    "slack_relay": "It holds Slack's ids, and no text.",
    "slack_post": "It holds Slack's ids, and no text.",
}


def goes_with_its_owner(table):
    """Whether every row of a table goes by cascading keys when its owner is deleted."""
    return table.name == "owner" or any(
        key.ondelete == "CASCADE" and not key.parent.nullable and goes_with_its_owner(key.column.table)
        for key in table.foreign_keys
    )


async def test_every_table_has_an_erasure_rule_or_a_reason_to_need_none(database):
    stored = MetaData()
    await database.read(lambda session: stored.reflect(session.connection()))
    owned = {name for name, table in stored.tables.items() if goes_with_its_owner(table)}
    assert stored.tables.keys() - owned == WITHOUT_OWNER

    with_rule = {model.__tablename__ for models in RULES.values() for model in models}
    assert owned - SOURCES - with_rule == NEEDING_NO_RULE.keys()


def held_in_memory(service, word):
    """Whether any string that the service or a module of the product can reach holds a word."""
    packages = ("assistant", "memory", "tools")
    modules = [vars(each) for name, each in list(sys.modules.items()) if name.split(".")[0] in packages]
    # These lead to the whole process, with the test's own model server in it.
    outside = (type, ModuleType, FrameType, threading.Thread, asyncio.AbstractEventLoop, asyncio.Task, Engine)
    seen, waiting = {id(__builtins__)}, [service, *modules]
    while waiting:
        if id(found := waiting.pop()) in seen or issubclass(type(found), outside):
            continue
        seen.add(id(found))
        if type(found) is str and word in found:
            return True
        if type(found) is FunctionType:
            waiting += found.__closure__ or ()
        elif type(found) is dict:
            waiting += [*found, *found.values()]  # The collector skips keys that are all strings.
        elif not type(found).__module__.startswith(("logging", "_pytest", "tests")):
            waiting += gc.get_referents(found)
    return False


@sqlite_only
async def test_no_cache_holds_erased_text(start_server, model, tmp_path):
    model.script = parrot
    await toy_encoder(tmp_path / "toy", ["vault", "dog", "cat"])
    async with start_server(tool_calling=True, encoder=str(tmp_path / "toy")) as server:
        words = await furnish(server, "ada", "zqheap") | {"turn": "zqheapturnx"}
        await server.say(f"My dog is called {words['turn']}.", "short", id="turn")
        await server.say("Thanks.", "short")
        await server.service.upkeep.finish()
        facts = (await server.get("/v1/key-info"))["facts"]
        [nickname] = [fact["id"] for fact in facts if fact["value"] == words["fact"]]

        for kind, path in {
            "turn": "conversations/short/messages/turn",
            "fact": f"key-info/{nickname}",
            "document": "documents/manual",
            "message": "conversations/c/messages/said",
            "attached": "users/ada",
        }.items():
            for conversation in ("c", "short"):
                await server.post(f"/v1/conversations/{conversation}/context", text="Who keeps the vault?")
            assert held_in_memory(server.service, words[kind]), path
            assert (await server.http.delete(f"/v1/{path}")).status_code == 204
            assert not held_in_memory(server.service, words[kind]), path
