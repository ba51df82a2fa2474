"""Filling a server with every kind of data, and finding where a word has ended up."""

import random
import re

from sqlalchemy import MetaData

from tests.support.model_server import Call, minimal_instance, schema_in
from tests.support.prose import prose
from tests.support.reader import Reader

MARKED = re.compile(r"(zq[a-z]+)")
"""Words that `parrot` carries into everything that it writes. No stemmer shortens them."""


def parrot(body):
    """A model that spreads marked words into summaries, key info and map results, but not into replies."""
    last, schema = body["messages"][-1], schema_in(body)
    if body.get("stream"):
        wants_tool = body.get("tools") and last["role"] == "user" and last["content"].endswith("Look it up.")
        return Call("search_documents", {"query": "vault"}) if wants_tool else "Noted, about the vault."
    words = list(dict.fromkeys(MARKED.findall(last["content"])))
    if schema and "summary" in schema["properties"]:
        facts = [{"key": f"pet {len(word)}", "value": word, "line": 0} for word in words]
        return minimal_instance(schema) | {"summary": " ".join(["Talk.", *words]), "facts": facts}
    return Reader(MARKED).over_http(body)


def filler(count, words=40, seed=0):
    rng = random.Random(seed)
    return [f"Note {number}: {prose(rng, words, 'english')}" for number in range(count)]


async def upload(server, id, text, owner="ada", shelf="documents", **params):
    response = await server.http.put(
        f"/v1/{shelf}/{id}",
        content=text,
        params={"filename": f"{id}.md", "wait": True} | params,
        headers=server.headers(owner),
    )
    return response.raise_for_status().json()


async def furnish(server, owner, mark="zq"):
    """One of everything, for a server that asks `parrot` and calls tools. Returns the marked words."""
    words = {kind: f"{mark}{kind}x" for kind in ("message", "attached", "document", "fact", "reason")}
    said = {"id": "said", "role": "user", "text": f"My cat is called {words['message']}."}
    await server.post("/v1/conversations/c/messages", owner, messages=[said])
    await server.import_texts(filler(60), owner=owner)
    await upload(
        server, "attached", f"# Safe\n\nThe vault opens to {words['attached']}.", owner, conversation="c"
    )
    await upload(server, "manual", f"# Bank\n\nThe vault is kept by {words['document']}.", owner)
    await server.post("/v1/documents/manual/ask", owner, question="List the keepers.", strategy="map_reduce")
    await server.say("Who keeps the vault? Look it up.", id="asked", owner=owner)
    await server.post("/v1/key-info", owner, key="nickname", value=words["fact"])
    await server.post("/v1/conversations/c/handoff", owner, reason=f"About {words['reason']}")
    await server.service.upkeep.finish()
    return words


async def rows_of(database):
    """Every row of every table, as the database has them."""

    def read(session):
        (found := MetaData()).reflect(session.connection())
        return {
            name: [row._asdict() for row in session.execute(table.select().order_by(*table.primary_key))]
            for name, table in found.tables.items()
        }

    return await database.read(read)


async def places_of(server, word):
    """The tables and the files of the data folder that hold a word."""
    tables = {name for name, rows in (await rows_of(server.service.database)).items() if word in str(rows)}
    files = [path for path in server.service.settings.data_dir.rglob("*") if path.is_file()]
    return tables | {path.name for path in files if word.encode() in path.read_bytes()}
