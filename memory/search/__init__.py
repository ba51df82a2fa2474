"""Searching messages and documents: queries, the encoder, the index and the ranker."""
