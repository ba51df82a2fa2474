"""Deciding which documents a question means, which part of them, and which strategy it needs."""
