"""The official client of the Responses API, with every object and event checked against its own types."""

import openai
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from tests.support.server import KEY

ADA = {"X-User-Id": "ada"}
MEMORY = ADA | {"X-Conversation-Id": "c"}
WEATHER = {"type": "function", "name": "weather", "parameters": {"type": "object"}, "strict": False}
_EVENT = TypeAdapter(ResponseStreamEvent)


class Responses(openai.AsyncOpenAI):
    def __init__(self, server, key=KEY):
        super().__init__(base_url=f"{server.url}/v1", api_key=key, max_retries=0)

    async def ask(self, input="Hi", headers=None, *, after=None, stream=False, **parameters):
        """Return the response to `input`, which continues the response `after`."""
        if after:
            parameters["previous_response_id"] = after.id
        if stream:
            return (await self.events(input, headers, **parameters))[-1].response
        response = await self.responses.create(model="any", input=input, extra_headers=headers, **parameters)
        return Response.model_validate(response.to_dict(), strict=True)

    async def events(self, input="Hi", headers=None, **parameters):
        """Return a stream's events, once they have been found to add up to its last one."""
        stream = await self.responses.create(
            model="any", input=input, extra_headers=headers, stream=True, **parameters
        )
        events = checked_events([event.to_dict() async for event in stream])
        final = events[-1].response
        assert events[0].response.id == final.id
        assert [each.item for each in events if each.type == "response.output_item.done"] == final.output
        assert "".join(each.delta for each in events if each.type.endswith("text.delta")) == final.output_text
        return events


async def why_not_found(api, earlier, headers=ADA):
    with pytest.raises(openai.BadRequestError) as caught:
        await api.ask("And?", headers, after=earlier)
    assert (caught.value.code, caught.value.param) == ("previous_response_not_found", "previous_response_id")
    return caught.value.message


def checked_events(sent):
    events = [_EVENT.validate_python(each, strict=True) for each in sent]
    assert [each.sequence_number for each in events] == list(range(len(events)))
    return events


def output_for(call, text):
    return {"type": "function_call_output", "call_id": call.call_id, "output": text}


def said(model):
    """Return the role and content of each message in the model's last request for a reply."""
    body = [each for each in model.requests if each.get("stream")][-1]
    return [(message["role"], message["content"]) for message in body["messages"]]
