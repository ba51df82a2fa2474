"""Measurements of the server, its clients and its models."""
