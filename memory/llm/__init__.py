"""The interface to a language model: its protocol, structured replies, token counts and budgets."""
