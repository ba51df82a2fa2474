from tests.support import sqlite_only


async def titles(server):
    return [each["title"] for each in (await server.get("/v1/conversations"))["conversations"]]


async def rename(server, title, conversation="c"):
    return (await server.http.patch(f"/v1/conversations/{conversation}", json={"title": title})).status_code


@sqlite_only
async def test_a_conversation_is_renamed_within_limits(server):
    await server.import_texts(["Hello"])
    assert await rename(server, "A\nnew\0 name") == 200
    assert (await rename(server, "x" * 201), await rename(server, "Other", "unknown")) == (400, 404)
    assert await titles(server) == ["A new\ufffd name"]
    await rename(server, "")
    assert await titles(server) == ["Hello"]


async def test_a_title_goes_once_one_of_its_words_is_erased_from_the_whole_conversation(server):
    first, second, _ = await server.import_texts(["I am allergic to nuts", "Any other allergies?", "Hello"])
    await rename(server, "Allergy advice")
    await server.http.delete(f"/v1/conversations/c/messages/{second}")
    assert await titles(server) == ["Allergy advice"]
    await server.http.delete(f"/v1/conversations/c/messages/{first}")
    assert await titles(server) == ["Hello"]


@sqlite_only
async def test_forgetting_reaches_a_title(server):
    await server.import_texts(["Hello", "Hi", "My order number is A-88213"])
    await rename(server, "Order A-88213")
    [fact] = (await server.get("/v1/key-info"))["facts"]
    await server.http.delete(f"/v1/key-info/{fact['id']}")
    assert await titles(server) == ["Hello"]


async def test_conversations_are_listed_by_when_they_were_held(server):
    for year in (2024, 2022, 2023):
        said = {"id": "m", "role": "user", "text": str(year), "created_at": f"{year}-05-01T09:00:00Z"}
        await server.post(f"/v1/conversations/{year}/messages", messages=[said])
    listed = (await server.get("/v1/conversations"))["conversations"]
    assert [each["updated_at"][:19] for each in listed] == [f"{n}-05-01T09:00:00" for n in (2024, 2023, 2022)]
