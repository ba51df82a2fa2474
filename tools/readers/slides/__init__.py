"""The reader of slides."""
