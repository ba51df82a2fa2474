"""Measurements of forgetting."""
