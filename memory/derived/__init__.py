"""Keeping indexes, summaries and caches true to the log when its text is hidden or deleted."""
