"""Which names an owner may have."""

import re
import secrets

from assistant import limits
from memory.errors import Forbidden, InvalidInput

ID_PATTERN = r"^[^\x00-\x1f\x7f/]+$"
SLACK_PREFIX = "slack:"
RESERVED_PREFIXES = (SLACK_PREFIX, "threadkeep:")
VISITOR_PREFIX = "threadkeep:visitor:"


def is_slack_owner(name: str) -> bool:
    return name.startswith(SLACK_PREFIX)


def is_well_formed(name: str) -> bool:
    return len(name) <= limits.ID_CHARS and bool(re.fullmatch(ID_PATTERN, name))


def valid_owner(named: str | None, field: str = "X-User-Id", *, or_slack: bool = False) -> str:
    """Return an owner's name, or raise if it is missing, malformed or reserved. Errors name `field`.

    `or_slack` admits Slack's owners too, for a caller that reaches only conversations that were handed off.
    """
    if not named:
        raise InvalidInput(f"Name the owner to act for in {field}.", code="owner_required")
    if not is_well_formed(named):
        raise InvalidInput(
            f"{field}: use up to {limits.ID_CHARS} characters, with no slash or control character."
        )
    # The server alone gives visitors their names, but staff must be able to use them.
    if named.startswith(RESERVED_PREFIXES) and not (
        is_visitor(named) or (or_slack and is_slack_owner(named))
    ):
        raise Forbidden(f"{field}: names that start with {' or '.join(RESERVED_PREFIXES)} are reserved.")
    return named


def is_visitor(owner: str | None) -> bool:
    """Return whether this is an anonymous visitor, of whom nobody has checked who they are."""
    return owner is not None and owner.startswith(VISITOR_PREFIX)


def new_visitor() -> str:
    return VISITOR_PREFIX + secrets.token_hex(10)
