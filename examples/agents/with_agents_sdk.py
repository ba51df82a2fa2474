"""An agent of OpenAI's Agents SDK that remembers across conversations. It uses the Responses API."""

import os

from agents import Agent, ModelSettings, RunConfig, Runner, function_tool, set_default_openai_client
from openai import AsyncOpenAI


@function_tool
def order_status(order_number: str) -> str:
    """Look up where an order is."""
    return f"Order {order_number} is with the carrier Veloxa, and is due on Friday."


threadkeep = AsyncOpenAI(
    base_url=f"{os.environ['THREADKEEP_URL']}/v1",
    api_key=os.environ["THREADKEEP_API_KEY"],
    default_headers={"X-User-Id": "agents-sdk-user"},
)
set_default_openai_client(threadkeep, use_for_tracing=False)
agent = Agent("Shop assistant", instructions="You help a bicycle shop's customers.", tools=[order_status])

for conversation, text in [("monday", "Where is order A-88213?"), ("tuesday", "Which carrier has my order?")]:
    settings = ModelSettings(extra_headers={"X-Conversation-Id": conversation})
    # Tracing would send the conversation to OpenAI.
    run = RunConfig(model_settings=settings, tracing_disabled=True)
    print(Runner.run_sync(agent, text, run_config=run).final_output)
