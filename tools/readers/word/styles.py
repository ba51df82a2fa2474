"""Following a style to its ancestors, and telling a heading by its styles."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

_HEADING_STYLE = re.compile(r"heading ?([1-9])")
_BODY_LEVEL = 9

Key = TypeVar("Key")
Style = TypeVar("Style")


def lineage(key: Key, styles: Mapping[Key, Style], parent_of: Callable[[Style], Key]) -> list[Style]:
    """Return a style and its ancestors, nearest first. A loop ends where it closes."""
    found: dict[Key, Style] = {}
    while key in styles and key not in found:
        found[key] = styles[key]
        key = parent_of(styles[key])
    return list(found.values())


def heading_rank(styles: Iterable[tuple[str, int | None]]) -> int | None:
    """Return a paragraph's heading level, or None if it is not a heading.

    Takes the name and the outline level, from 0, of the paragraph itself and then of each of its styles.
    """
    for name, level in styles:
        name = name.lower()
        if name.startswith(("toc", "contents")):
            return None
        if level is not None:
            return level + 1 if 0 <= level < _BODY_LEVEL else None
        if numbered := _HEADING_STYLE.fullmatch(name):
            return int(numbered[1])
        if name in ("title", "subtitle"):
            return 1 if name == "title" else None
    return None
