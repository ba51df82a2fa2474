"""A LangGraph agent that remembers across conversations, with no checkpointer. It uses chat completions."""

import os

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI


def order_status(order_number: str) -> str:
    """Look up where an order is."""
    return f"Order {order_number} is with the carrier Veloxa, and is due on Friday."


for conversation, text in [("monday", "Where is order A-88213?"), ("tuesday", "Which carrier has my order?")]:
    threadkeep = ChatOpenAI(
        base_url=f"{os.environ['THREADKEEP_URL']}/v1",
        api_key=os.environ["THREADKEEP_API_KEY"],
        default_headers={"X-User-Id": "langgraph-user", "X-Conversation-Id": conversation},
    )
    graph = create_agent(threadkeep, [order_status], system_prompt="You help a bicycle shop's customers.")
    print(graph.invoke({"messages": [("user", text)]})["messages"][-1].content)
