"""Measurements of reading documents and answering questions about them."""
