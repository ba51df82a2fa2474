"""The benchmark of the intent classifier."""
