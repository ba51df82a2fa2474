"""Searching an owner's history, and reading it as a document: `search_memory` and `read_history`."""
