"""Benchmarks, each run as `python -m benchmarks.PATH`. docs/benchmarks.md has the commands and figures."""
