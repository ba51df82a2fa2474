"""A support agent and a customer, as tests of a handoff play them."""

import secrets
import time

from assistant.access.keys import Caller
from tests.support.model_server import in_turn, schema_in
from tests.support.server import OWNER

ROUTE = "/v1/conversations/c"


class Agent:
    """An agent's token at work on one conversation."""

    def __init__(self, server, name, owner=OWNER, conversation="c", token=None):
        self.server, self.name, self.owner = server, name, owner
        self.route = f"/v1/conversations/{conversation}"
        self.token = token or server.service.keys.sign(Caller("agent", None, time.time() + 3600, name))
        self.headers = server.headers(owner, self.token)

    async def call(self, method, path, **options):
        return await self.server.http.request(method, path, headers=self.headers, **options)

    async def take(self, **body):
        return await self.call("POST", f"{self.route}/handoff/take", json=body)

    async def write(self, text):
        message = {"id": secrets.token_hex(4), "role": "agent", "text": text}
        return await self.call("POST", f"{self.route}/messages", json={"messages": [message]})

    async def hand_back(self):
        return await self.call("DELETE", f"{self.route}/handoff")

    async def messages(self):
        return (await self.call("GET", f"{self.route}/messages")).json()["messages"]

    async def row(self):
        [row] = (await self.call("GET", "/v1/handoffs")).json()["handoffs"]
        return row


def replying(*replies):
    """Return a script of replies that the background's requests do not use up."""
    script = in_turn(*replies)
    return lambda body: None if schema_in(body) else script(body)


async def write_unanswered(server, *texts, owner=OWNER):
    """Send a customer's messages while an agent has the conversation."""
    async with server.socket(owner) as socket:
        for text in texts:
            await socket.send("send", conversation="c", id=secrets.token_hex(4), text=text)
            assert (await socket.until("accepted"))[-1]["reply"] is False


async def transcript(server):
    """Return the live messages' texts in the order of a page. A note is given as its event and agent."""
    live = [each for each in await server.messages() if not each["superseded"]]
    return [
        f"{each['handoff']} {each['name']}" if "handoff" in each else each["text"]
        for each in sorted(live, key=lambda each: (each["turn"], each["seq"]))
    ]
