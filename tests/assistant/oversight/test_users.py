"""The operator's list of users, and their conversations."""

from memory.messages.log import NewMessage
from tests.support.judging import open_shop
from tests.support.pictures import picture


async def test_users_are_searched_and_paged_and_their_conversations_can_be_read(server):
    await open_shop(server)
    await server.http.put("/v1/conversations/c/pictures/photo", content=picture())
    await server.say("Look.", pictures=["photo"])
    for user, conversation in (("100%", "a"), ("slack:T1:U1", "a"), ("Adam", "a"), ("Adam", "b")):
        await server.service.import_messages(user, conversation, [NewMessage("m", "user", f"I am {user}.")])

    async def found(**query):
        page = await server.get("/v1/operator/users", None, **query)
        return [(each["user"], each["conversations"]) for each in page["users"]], page["total"]

    assert await found(limit=2) == ([("Adam", 2), ("slack:T1:U1", 1)], 4)
    assert await found(offset=2) == ([("100%", 1), ("ada", 1)], 4)
    assert await found(search="aDA") == ([("Adam", 2), ("ada", 1)], 2)
    assert await found(search="%") == ([("100%", 1)], 1)
    assert await found(search="\0") == ([], 0)

    route = "/v1/operator/users/slack:T1:U1/conversations"
    assert [each["id"] for each in (await server.get(route, None))["conversations"]] == ["a"]
    assert (await server.get(f"{route}/a/messages", None))["messages"][0]["text"] == "I am slack:T1:U1."
    assert (await server.http.get(f"{route}/c/pictures/photo")).status_code == 404
    assert (await server.http.get("/v1/operator/users/ada/conversations/c/pictures/photo")).is_success
