"""Refusing JSON that is too deep or has too many parts, before a parser builds it in memory."""

from itertools import accumulate

from assistant import limits
from memory.errors import InvalidInput, TooLarge

_STEPS = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1, ord(","): 0}
_NOT_STRUCTURE = bytes(set(range(256)) - set(_STEPS))


def check_shape(data: bytes) -> None:
    """Raise if JSON is nested too deeply or has too many values. Its validity is left to the parser."""
    if len(data) <= limits.JSON_VALUES and data.count(b"[") + data.count(b"{") <= limits.JSON_DEPTH:
        return
    # Once the escapes are gone, every second stretch between quotes is a string.
    stretches = data.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"', 4 * limits.JSON_VALUES)
    structure = b"".join(stretches[::2]).translate(None, _NOT_STRUCTURE)
    if (
        max(accumulate(map(_STEPS.__getitem__, structure[: limits.JSON_VALUES]), initial=0))
        > limits.JSON_DEPTH
    ):
        raise InvalidInput(f"JSON may be nested {limits.JSON_DEPTH} levels deep.")
    if len(structure) > limits.JSON_VALUES:
        raise TooLarge(f"JSON may hold {limits.JSON_VALUES:,} commas and brackets outside its strings.")
