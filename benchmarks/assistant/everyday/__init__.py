"""Everyday exchanges with a real model."""
