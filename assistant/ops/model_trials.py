"""Trying a model on each kind of call that the server makes, for `threadkeep doctor`.

Each trial raises `ThreadkeepError` if the model fails it.
"""

from dataclasses import replace
from typing import Literal

from pydantic import BaseModel

from memory.llm.model import ChatMessage, Model, ModelRequest, complete
from memory.llm.structured import ask_json, task_request
from memory.prompt.chat_messages import asking_message, result_message
from memory.summaries.tree import summarise

Outcome = tuple[Literal["ok", "warning"], str]
"""A verdict, and the end of a sentence that starts with the model's name."""

_TOOL = {
    "type": "function",
    "function": {
        "name": "order_status",
        "description": "Look up where an order is.",
        "parameters": {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]},
    },
}
_ORDERS: ChatMessage = {"role": "user", "content": "They are numbers 7 and 8. Where are my two orders?"}
_REPORT = " ".join(
    f"On day {day} the courier tried to deliver the desk, and nobody was in." for day in range(1, 13)
)
_SUMMARY_TOKENS = 100


class _Colour(BaseModel):
    name: Literal["red", "green", "blue"]


async def try_reply(model: Model) -> Outcome:
    await complete(model, ModelRequest([{"role": "user", "content": "Say OK."}], "reply"))
    info = model.info
    price = "has a known price" if info.input_price else "has no known price, so only token limits hold"
    return "ok", f"answers, with a budget of {info.budget:,} tokens. It {price}."


async def try_tool_round(model: Model) -> Outcome:
    request = ModelRequest([_ORDERS], "reply", tools=[_TOOL])
    reply = await complete(model, request) if model.info.calls_tools else None
    if not reply or not model.info.calls_tools:  # Asking can show that it refuses them.
        return "warning", "calls no tools, so it is offered none."
    if not reply.tool_calls:
        return "warning", "was offered a tool that it needed, and did not call it."
    asking = asking_message(reply.text, reply.tool_calls, reply.reasoning)
    results = [result_message(call, "On its way.") for call in reply.tool_calls]
    await complete(model, replace(request, messages=[_ORDERS, asking, *results]))
    return "ok", "calls a tool, and reads its result."


async def try_schema(model: Model) -> Outcome:
    await ask_json(
        model, task_request("Name the colour of this. Reply in JSON.", "Grass", "map", shape=_Colour), _Colour
    )
    return "ok", "follows a JSON schema."


async def try_summary(model: Model) -> Outcome:
    await summarise(model, _REPORT, _SUMMARY_TOKENS, upkeep=True)
    return "ok", "writes a summary."
