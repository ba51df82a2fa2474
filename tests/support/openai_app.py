"""A client of the OpenAI API that keeps its own history."""

import itertools
import json

WEBUI = {"X-OpenWebUI-Chat-Id": "c", "X-Conversation-Id": ""}


class App:
    """Sends chat completions. A history is a list of texts, of which the assistant's start with "re"."""

    def __init__(self, server):
        self.server = server
        self.conversation = "c"
        numbers = itertools.count(1)
        server.model.script = lambda body: f"re{next(numbers)}" if body.get("stream") else None

    async def post(self, *texts, headers=None, **fields):
        messages = [{"role": "assistant" if text[:2] == "re" else "user", "content": text} for text in texts]
        headers = {"X-Conversation-Id": self.conversation} | (headers or {})
        body = {"messages": messages} | fields
        return await self.server.http.post("/v1/chat/completions", json=body, headers=headers)

    async def send(self, *texts, **options):
        """Send a history, and return the text of the reply."""
        return (
            (await self.post(*texts, **options)).raise_for_status().json()["choices"][0]["message"]["content"]
        )

    async def chat(self, *texts):
        """Send each text in turn with the history so far, and return the whole history."""
        history = []
        for text in texts:
            history += [text, await self.send(*history, text)]
        return history

    async def log(self):
        """Return the texts that the server has on the live branch, in order, without a handoff's notes."""
        messages = [each for each in await self.server.messages(self.conversation) if not each["superseded"]]
        in_order = sorted(messages, key=lambda each: (each["turn"], each["seq"]))
        return [each["text"] for each in in_order if "handoff" not in each]

    async def delete(self, *texts):
        """Delete the stored messages that have these texts."""
        for message in await self.server.messages():
            if message["text"] in texts:
                (
                    await self.server.http.delete(f"/v1/conversations/c/messages/{message['id']}")
                ).raise_for_status()

    @property
    def prompt(self):
        """The messages of the model's last request for a reply, as JSON text."""
        return json.dumps([body for body in self.server.model.requests if body.get("stream")][-1]["messages"])
