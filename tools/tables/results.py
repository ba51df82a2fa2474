"""The result of a query, and how its values are written."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

INVALID_QUERY = "invalid_query"
AMBIGUOUS_COLUMN = "ambiguous_column"

RowId = tuple[str, int]
"""A table's name, and the place of a record in it."""


@dataclass(frozen=True, slots=True)
class QueryResult:
    """What a query returned, and the rows that it rests on."""

    columns: Sequence[str]
    types: Sequence[str]
    rows: Sequence[Sequence[str | None]]
    """The first lines of the result, as the engine writes their values."""
    total: int
    """How many lines the whole result has."""
    tables: Sequence[str]
    matched: int | None
    """How many of the tables' rows met the query's conditions, if that can be told."""
    cited: Sequence[RowId]
    tied: int
    """How many lines that the query's limit cut off rank as high as its last one."""
    is_count: bool
    only_copies: bool
    """Whether it is all of the rows, with no condition and nothing worked out."""
    searches_prose: bool
    """Whether it looks for a pattern in free text."""
    units: Sequence[tuple[str, str]]
    """The columns that it names whose cells have a unit, each with that unit."""
    assumed: Sequence[tuple[str, str, str]]
    """A column, a cell and its reading, for each column that was read in its likeliest way."""
    missing: Sequence[tuple[str, str, int]]
    """A column, a cell such as `n/a` and the number of such cells, for each named column that has any."""
    blanks: Sequence[tuple[str, int]]
    """Each named column of numbers or dates that has empty cells, with their number."""
    currencies: Sequence[str]
    """The currencies of a column that the query ignores, if it computes across their rows."""

    @property
    def is_empty(self) -> bool:
        return not any(value is not None for row in self.rows for value in row)

    def written_rows(self) -> list[list[str]]:
        """Return the rows for people and models to read."""
        return [[_written(*each) for each in zip(row, self.types, strict=True)] for row in self.rows]


def _written(value: str | None, type: str) -> str:
    if value is None:
        return ""
    if type in ("DOUBLE", "FLOAT"):  # Beyond 15 digits stands only the noise of binary fractions.
        return f"{Decimal(f'{float(value):.15g}'):f}"
    if type == "TIME":
        return value.removesuffix(":00")
    return value.removesuffix(" 00:00:00") if type == "TIMESTAMP" else " ".join(value.split())
