"""Compaction: reading old turns into a tree of summaries, in the background."""
