"""Every route refuses by name what it would not read. A new route is tried here without being listed."""

import re

from tests.support import sqlite_only

pytestmark = sqlite_only


def operations(specification):
    for path, methods in specification["paths"].items():
        for method, operation in methods.items():
            if path.startswith("/v1/") and "OpenAI" not in operation["tags"]:
                url = re.sub(r"\{\w+\}", "1", path.replace("tools/{name}", "tools/search_memory"))
                query = {each["name"]: 1 for each in operation.get("parameters", ()) if each["in"] == "query"}
                yield method, url, query, operation.get("requestBody", {}).get("content", {})


def with_a_stray_field(schema, specification, place="body"):
    """Yield a body for each object that the schema holds, with `stray` in it, and the name of that place."""
    if reference := schema.get("$ref"):
        schema = specification["components"]["schemas"][reference.rpartition("/")[2]]
    for option in schema.get("anyOf", ()):
        yield from with_a_stray_field(option, specification, place)
    if "items" in schema:
        yield from (
            ([body], at) for body, at in with_a_stray_field(schema["items"], specification, f"{place}.0")
        )
    if "properties" in schema:
        yield {"stray": 1}, "stray" if schema.get("additionalProperties") else f"{place}.stray"
        for name, inner in schema["properties"].items():
            found = with_a_stray_field(inner, specification, f"{place}.{name}")
            yield from (({name: body}, at) for body, at in found)


async def test_every_route_names_an_unknown_field_in_its_query_and_anywhere_in_its_body(server):
    specification, places = server.app.openapi(), set()
    for method, url, query, content in operations(specification):
        attempts = [({"params": query | {"stray": 1}}, "query.stray")]
        if json := content.get("application/json"):
            attempts += [
                ({"json": body}, at) for body, at in with_a_stray_field(json["schema"], specification)
            ]
        elif not content:
            attempts.append(({"json": {"stray": 1}}, "body.stray"))
        for request, place in attempts:
            response = await server.http.request(method, url, **request)
            assert response.status_code == 400, (method, url, request)
            assert response.json()["error"]["message"].startswith(f"{place}: "), (method, url)
            places.add(place)
    assert places >= {"query.stray", "body.stray", "body.messages.0.stray"}


async def test_the_error_lists_the_known_fields_and_stays_short(server):
    response = await server.http.post("/v1/recall", json={"query": "cat", "limit": 3})
    assert response.json()["error"] == {
        "code": "invalid_input",
        "message": "body.limit: unknown field. The known fields there are: query, max_tokens, conversation.",
    }
    many = {f"{'x' * 200}{number}": 0 for number in range(20_000)}
    assert len((await server.http.post("/v1/recall", json=many)).text) < 700


async def test_an_uploaded_json_file_has_no_fields_to_refuse(server):
    response = await server.http.put("/v1/documents/d?filename=a.json&wait=true", json={"stray": "Words."})
    assert response.json()["status"] == "ready"


async def test_listed_messages_can_be_posted_as_they_are(server):
    await server.say("Hello")
    listed = await server.messages()
    assert (await server.post("/v1/conversations/copy/messages", messages=listed))["stored"] == 2
    assert [each["text"] for each in await server.messages("copy")] == [each["text"] for each in listed]

    written = {"id": "new", "role": "user", "text": "Look.", "pictures": ["photo"]}
    response = await server.http.post("/v1/conversations/copy/messages", json={"messages": [written]})
    assert response.json()["error"]["message"].startswith("body.messages.0.pictures: unknown field")


async def test_a_frame_with_an_unknown_field_is_refused_and_the_socket_stays_open(server):
    async with server.socket() as socket:
        await socket.send("send", conversation="c", id="1", text="Hello", timezone="Europe/Oslo")
        error = await socket.receive()
        assert (error["code"], error["reply_to"]) == ("invalid_input", "1")
        assert error["message"].startswith("timezone: ")
        await socket.say("Hello again")
    assert (await server.messages())[0]["text"] == "Hello again"
