"""Exporting data, and importing exports or other products' message lists."""
