"""Measurements of what is remembered and how it comes back."""
