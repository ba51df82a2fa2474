"""A shop's own tools. Each public async function here is offered to the model."""

from tools.tool import ToolContext, repeatable

_ORDERS = {("customer-1", "A-88213"): "shipped, and due on Friday"}


@repeatable
async def order_status(context: ToolContext, order_number: str) -> str:
    """Where one of this customer's orders is."""
    # The owner comes from the server, so no prompt can look up someone else's order.
    return _ORDERS.get((context.owner, order_number.upper()), "This customer has no such order.")
