"""Keeping indexes, summaries and caches consistent with the log when its text is hidden or deleted."""
