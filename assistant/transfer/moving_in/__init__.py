"""Importing history from ChatGPT, Claude and mem0."""
