"""Ranking units for a query, and choosing the text to return."""
