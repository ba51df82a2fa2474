"""Bytes to text and an outline."""
