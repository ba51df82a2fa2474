"""The current values that an owner has stated."""
