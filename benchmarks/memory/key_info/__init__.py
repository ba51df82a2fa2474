"""Measurements of key info."""
