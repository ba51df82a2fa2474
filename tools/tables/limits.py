"""The limits on a query, and the errors for passing them."""

from memory.errors import TooLarge

SQL_CHARS = 10_000
SECONDS = 10
"""Of processor time, after the tables are loaded."""
WAIT_SECONDS = 60
MEMORY_BYTES = 2**30
RESULT_ROWS = 1000
CELL_CHARS = 500
RESULT_CHARS = 1_000_000
ERROR_CHARS = 400
CITED_ROWS = 10


def too_slow() -> TooLarge:
    return TooLarge(f"The query was stopped at its time limit of {SECONDS} seconds. Write a simpler one.")


def too_much_memory() -> TooLarge:
    return TooLarge(
        f"The query was stopped at its memory limit of {MEMORY_BYTES >> 20} MB. Write a simpler one."
    )
