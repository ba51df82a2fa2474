"""Deleting messages and forgetting facts, with everything that was derived from them."""
