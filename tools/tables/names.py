"""The names by which SQL knows tables and columns."""

import re
import unicodedata
from collections.abc import Iterable

import regex

_RESERVED = """
    all analyse analyze and anti any array as asc asof asymmetric at authorization binary both by case cast
    check collate collation column columns concurrently constraint create cross default deferrable desc
    describe distinct do else end except false fetch for foreign freeze from full generated glob group
    having ilike in initially inner intersect into is isnull join lambda lateral leading left like limit map
    natural not notnull null offset on only or order outer overlaps pivot pivot_longer pivot_wider placing
    positional primary qualify references returning right select semi show similar some struct summarize
    symmetric table tablesample then to trailing true try_cast tuple union unique unpack unpivot using
    variadic verbose when where window with
"""
RESERVED_WORDS = frozenset(_RESERVED.split())
"""DuckDB's own list, which a test compares. Asking it would load the engine into the server."""
_WORD = regex.compile(r"[\p{L}\p{M}\p{N}]+")
_BARE = re.compile(r"[^\W\d]\w*")
_LONGEST_CHARS = 60


def in_snake_case(text: str) -> str:
    """Return the words of a text in lower case, joined by underscores: `Margin (%)` is `margin_pct`."""
    return "_".join(_WORD.findall(unicodedata.normalize("NFKC", text).lower().replace("%", " pct ")))


def identifier(title: str) -> str:
    """Return the name for a header's cell or a file. It is empty if the title has no word."""
    name = in_snake_case(title)[:_LONGEST_CHARS]
    return "row_id" if name == "rowid" else name  # That would hide the engine's own number for each row.


def made_unique(names: Iterable[str]) -> list[str]:
    """Number the names that repeat an earlier one: `price`, `price_2`."""
    unique: dict[str, None] = {}
    last_numbers: dict[str, int] = {}
    for name in names:
        numbered = name
        while numbered in unique:
            last_numbers[name] = last_numbers.get(name, 1) + 1
            numbered = f"{name}_{last_numbers[name]}"
        unique[numbered] = None
    return list(unique)


def in_sql(name: str) -> str:
    """Write a name for a query, in double quotes if it needs them."""
    if _BARE.fullmatch(name) and name not in RESERVED_WORDS:
        return name
    return '"' + name.replace('"', '""') + '"'
