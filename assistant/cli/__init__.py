"""The threadkeep command."""
