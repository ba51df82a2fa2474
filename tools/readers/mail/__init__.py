"""The readers of e-mail. Each parses its format into a `Mail`, which `message` writes as one document."""
