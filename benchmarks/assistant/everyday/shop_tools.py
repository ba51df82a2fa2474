"""An operator's tools for the everyday exchanges. Their results are fixed, so that replies can be checked."""

from tools.tool import ToolContext


async def get_weather(context: ToolContext, city: str) -> str:
    """Get today's weather in a city."""
    return f"{city}: 17 degrees Celsius, light rain"


async def track_order(context: ToolContext, number: str) -> str:
    """Find out where an order is, by its number."""
    return f"Order {number} is at the depot in Rotterdam." if "58213" in number else "There is no such order."
