"""Measuring and fitting the ranker."""
