"""A pydantic-ai agent that remembers across conversations. It uses chat completions."""

import os

from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

threadkeep = OpenAIProvider(f"{os.environ['THREADKEEP_URL']}/v1", os.environ["THREADKEEP_API_KEY"])
model = OpenAIChatModel("threadkeep", provider=threadkeep)
agent = Agent(model, instructions="You help a bicycle shop's customers.")


@agent.tool_plain
def order_status(order_number: str) -> str:
    """Look up where an order is."""
    return f"Order {order_number} is with the carrier Veloxa, and is due on Friday."


for conversation, text in [("monday", "Where is order A-88213?"), ("tuesday", "Which carrier has my order?")]:
    headers = {"X-User-Id": "pydantic-ai-user", "X-Conversation-Id": conversation}
    print(agent.run_sync(text, model_settings={"extra_headers": headers}).output)
