"""Stand-ins for today's providers. Each speaks its provider's format, and refuses what that one refuses."""
