"""Telling what a message is after, by its meaning."""
