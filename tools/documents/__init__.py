"""Storing, caching and deleting documents, and cutting them into pieces."""
