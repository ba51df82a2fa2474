"""Assembling a model's reply from the chunks that it streams."""
