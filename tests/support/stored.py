"""Fills a server with every kind of data, and finds where a word has ended up."""

import random
import re

from sqlalchemy import MetaData

from tests.support.model_server import Call, minimal_instance, schema_in
from tests.support.pictures import picture
from tests.support.prose import prose
from tests.support.reader import Reader

MARKED = re.compile(r"(zq[a-z]+)")
"""Words that `parrot` carries into everything that it writes. No stemmer shortens them."""


def parrot(body):
    """Reply as a model that copies marked words into summaries, key info and map results, but not replies."""
    last, schema = body["messages"][-1], schema_in(body)
    if body.get("stream"):
        wants_tool = (
            body.get("tools") and last["role"] == "user" and str(last["content"]).endswith("Look it up.")
        )
        return Call("search_documents", {"query": "vault"}) if wants_tool else "Noted, about the vault."
    words = list(dict.fromkeys(MARKED.findall(last["content"])))
    if schema and "summary" in schema["properties"]:
        facts = [{"key": f"pet {len(word)}", "value": word, "line": 0} for word in words]
        return minimal_instance(schema) | {
            "summary": " ".join(["Talk.", *words]),
            "facts": facts,
            "owed": words,
        }
    return Reader(MARKED).over_http(body)


def filler(count, words=40, seed=0):
    """Return `count` seeded messages of no importance."""
    rng = random.Random(seed)
    return [f"Note {number}: {prose(rng, words, 'english')}" for number in range(count)]


async def upload(server, id, text, owner="ada", collection="documents", **params):
    """Store a Markdown document in `collection`, "documents" or "library", and wait until it is read."""
    response = await server.http.put(
        f"/v1/{collection}/{id}",
        content=text,
        params={"filename": f"{id}.md", "wait": True} | params,
        headers=server.headers(owner),
    )
    return response.raise_for_status().json()


async def furnish(server, owner, mark="zq"):
    """Give an owner one of every kind of data, and return the marked word in each.

    The server's model must be scripted with `parrot`, and able to call tools.
    """
    words = {kind: f"{mark}{kind}x" for kind in ("message", "attached", "document", "fact", "reason")}
    message = {"id": "said", "role": "user", "text": f"My cat is called {words['message']}."}
    await server.post("/v1/conversations/c/messages", owner, messages=[message])
    await server.import_texts(filler(60), owner=owner)
    await upload(
        server, "attached", f"# Safe\n\nThe vault opens to {words['attached']}.", owner, conversation="c"
    )
    await upload(server, "manual", f"# Bank\n\nThe vault is kept by {words['document']}.", owner)
    await server.post("/v1/documents/manual/ask", owner, question="List the keepers.", strategy="map_reduce")
    await server.http.put(
        "/v1/conversations/c/pictures/photo", content=picture(), headers=server.headers(owner)
    )
    await server.say("Who keeps the vault? Look it up.", id="asked", owner=owner)
    await server.say("", id="shown", owner=owner, pictures=["photo"])
    await server.post("/v1/key-info", owner, key="nickname", value=words["fact"])
    await server.post("/v1/conversations/c/handoff", owner, reason=f"About {words['reason']}")
    await server.service.upkeep.finish()
    return words


async def rows_of(database):
    """Return every row of every table, as the database has them."""

    def read(session):
        (found := MetaData()).reflect(session.connection())
        return {
            name: [row._asdict() for row in session.execute(table.select().order_by(*table.primary_key))]
            for name, table in found.tables.items()
        }

    return await database.read(read)


async def places_of(server, word):
    """Return the names of the tables, and of the files in the data folder, that hold a word."""
    tables = {name for name, rows in (await rows_of(server.service.database)).items() if word in str(rows)}
    files = [path for path in server.service.settings.data_dir.rglob("*") if path.is_file()]
    return tables | {path.name for path in files if word.encode() in path.read_bytes()}
