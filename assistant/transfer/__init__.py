"""Exports, and importing them or other products' message lists."""
