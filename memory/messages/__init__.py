"""The log of messages, and a conversation's branches."""
