"""Why a query may not use a column."""

from collections.abc import Mapping
from dataclasses import dataclass

from memory.errors import InvalidInput
from tools.tables.results import AMBIGUOUS_COLUMN

_WRITE_DATES = "Write the dates as year-month-day, such as 2024-01-31."
MESSAGES = {
    "odd_cell": "holds {kind}, but also “{cell}”. Correct or empty that cell.",
    "mixed_dates": "has the day first in “{one}”, but not in “{other}”. " + _WRITE_DATES,
    "ambiguous_date": "is ambiguous: “{cell}” may be {one} or {other}. " + _WRITE_DATES,
    "mixed_units": "mixes units or currencies, as in “{one}” and “{other}”. Give them a column of their own.",
    "mixed_decimals": "mixes decimal marks, as in “{one}” and “{other}”. Use only one of them.",
    "ambiguous_number": (
        "is ambiguous: “{cell}” may be {large} or {small}. Write it as {large} for the first, "
        "or with a fourth decimal, {small}0, for the second."
    ),
    "extra_cells": (
        "cannot be told from its neighbours in “{row}”, which has too many cells. "
        "Put quotes around values that hold the separator."
    ),
}


@dataclass(frozen=True, slots=True)
class Problem:
    """One of the `MESSAGES`, by name, and the values that show it."""

    name: str
    examples: Mapping[str, str]

    def error(self, table: str, column: str) -> InvalidInput:
        """Return the refusal. Its details let an answer say the same in another language."""
        return InvalidInput(
            f"The column {column} of {table} {MESSAGES[self.name].format(**self.examples)}",
            code=AMBIGUOUS_COLUMN,
            table=table,
            column=column,
            problem=self.name,
            examples=self.examples,
        )
