"""An in-process `Model`, for tests below the server."""

import inspect
import json

from memory.llm.model import Completion, ModelInfo, Usage
from memory.llm.tokens import count_tokens


class FakeModel:
    """Replies with `script(request)`: text, JSON data, a `Completion`, or an exception to raise."""

    def __init__(self, script, *, budget=8000, reply_tokens=1000, **info):
        self.info = ModelInfo("fake", budget, reply_tokens, **info)
        self.script = script
        self.requests = []

    async def stream(self, request):
        tokens = request.count_tokens()
        assert tokens <= self.info.budget, f"{tokens} tokens sent under a budget of {self.info.budget}"
        for meter in request.meters:
            meter.admit(request)
        self.requests.append(request)
        reply = self.script(request)
        if inspect.isawaitable(reply):
            reply = await reply
        if isinstance(reply, Exception):
            raise reply
        if not isinstance(reply, Completion):
            text = reply if isinstance(reply, str) else json.dumps(reply, ensure_ascii=False)
            output = count_tokens(text)
            cost = tokens * self.info.input_price + output * self.info.output_price
            reply = Completion(text, Usage(1, tokens, output, cost=cost))
        for meter in request.meters:
            meter.charge(reply.usage)
        if reply.text:
            yield reply.text
        yield reply
