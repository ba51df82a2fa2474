"""Key info as a client sees it."""

from tests.support import eventually, sqlite_only


async def facts(server, owner="ada"):
    return (await server.get("/v1/key-info", owner))["facts"]


async def prompt(server, text="What do you know about me?", conversation="fresh"):
    return str((await server.post(f"/v1/conversations/{conversation}/context", text=text))["messages"])


async def test_a_fact_is_listed_corrected_and_pinned(server):
    ids = await server.import_texts(["Hello", "What is your order number?", "88213"])
    [fact] = await facts(server)
    assert fact | {"id": "", "said_at": ""} == {
        "id": "",
        "subject": "user",
        "key": "order number",
        "value": "88213",
        "about": None,
        "unread": True,
        "withdrawal": None,
        "pinned": False,
        "withheld": False,
        "origin": "captured",
        "said_at": "",
        "conversation": "c",
        "message_id": ids[2],
        "document": None,
        "start": 0,
        "end": 5,
    }
    assert "order number: 88213" in await prompt(server)

    path = f"/v1/key-info/{fact['id']}"
    edited = (await server.http.patch(path, json={"value": "88214", "pinned": True})).json()
    assert (edited["id"], edited["value"], edited["pinned"]) == (fact["id"], "88214", True)
    assert [each["value"] for each in (await server.get(f"{path}/history"))["history"]] == ["88214", "88213"]
    assert "order number: 88214" in await prompt(server)
    assert "order number: 88213" not in await prompt(server)


@sqlite_only
async def test_remembering_by_hand(server):
    await server.post("/v1/key-info", value="I hate olives")
    await server.post("/v1/key-info", value="I hate olives.")
    await server.post("/v1/key-info", key="seat", value="14C")
    await server.post("/v1/key-info", key="Seat", value="2A")
    listed = [(fact["key"], fact["value"], fact["pinned"]) for fact in await facts(server)]
    assert listed == [("Seat", "2A", True), ("note", "I hate olives.", True)]


@sqlite_only
async def test_bad_input_and_other_owners_are_refused(server):
    for body in (
        {},
        {"value": " "},
        {"value": "x" * 501},
        {"value": "x", "key": "k" * 81},
        {"value": "x", "pin": 1},
    ):
        assert (await server.http.post("/v1/key-info", json=body)).status_code in (400, 422)
    fact = await server.post("/v1/key-info", value="I hate \x00 olives")
    path, eve = f"/v1/key-info/{fact['id']}", server.headers("eve")
    for method, suffix in (("GET", "/history"), ("PATCH", ""), ("DELETE", "")):
        body = {"value": "x"} if method == "PATCH" else None
        response = await server.http.request(method, path + suffix, json=body, headers=eve)
        assert (response.status_code, response.json()["error"]["code"]) == (404, "not_found")
    assert (await facts(server), await facts(server, "eve")) == ([fact], [])


async def test_a_forgotten_fact_returns_through_neither_recall_nor_a_summary(server):
    secret = "ZX-81920"

    def summarise(body):
        said = str(body["messages"])
        summary = f"Order {secret} is late." if secret in said else "They chatted."
        return {"summary": summary, "facts": []} if "<chat>" in said else summary

    async def summaries():
        tree = str(await server.get("/v1/conversations/c/summaries"))
        return tree if "They chatted" in tree or secret in tree else None

    server.model.script = summarise
    filler = [
        f"Let us discuss topic {n}, which has many sides and takes a while to explain. " * 2
        for n in range(90)
    ]
    await server.import_texts([f"My order number is {secret}", f"Thanks, {secret.lower()} is late.", *filler])
    await eventually(lambda: _holds(summaries(), secret))

    [fact] = await facts(server)
    assert (await server.http.delete(f"/v1/key-info/{fact['id']}")).status_code == 204
    sent_before = len(server.model.requests)
    await eventually(lambda: _holds(prompt(server, conversation="c"), "They chatted"))
    await server.say("Which order was late?")

    recalled = await server.post("/v1/recall", query=f"order {secret} late", max_tokens=500)
    everything = [recalled, await summaries(), await facts(server), server.model.requests[sent_before:]]
    assert "81920" not in str(everything)


async def _holds(text, part):
    return part in (await text or "")
