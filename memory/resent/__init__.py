"""Matching the log to a client that sends its whole history with each message."""
