"""A chat turn, its tool calls, the queue of replies, and each client's stream of events."""
