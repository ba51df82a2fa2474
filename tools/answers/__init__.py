"""Answering a question about documents: costing it, running a strategy and checking the result."""
