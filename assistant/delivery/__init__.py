"""The events of a conversation, and passing them to followers on every node."""
