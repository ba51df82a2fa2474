"""The service: people on one side, models on the other."""
