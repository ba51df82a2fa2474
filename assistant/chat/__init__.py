"""A chat turn, the queue of replies, tool calls, and each client's view of them."""
