"""How a slow reader says how far it has come."""

from collections.abc import Callable

listeners: list[Callable[[int, int], None]] = []
"""The reader process adds the one that tells the server."""


def report(done: int, total: int) -> None:
    """Say that `done` of `total` pages have been read. This also renews the reader's time limit."""
    for listener in listeners:
        listener(done, total)
