"""Errors, named by who can act on them. Messages are shown to users, so they hold no secrets."""

from collections.abc import Mapping, Sequence
from typing import Any, Self


class ThreadkeepError(Exception):
    """A failure with a stable `code` for programs and a one-line message for people."""

    code = "internal_error"

    def __init__(self, message: str, *, code: str | None = None, **details: Any) -> None:
        super().__init__(message)
        self.message = message
        self.code = code or self.code
        self.details = details


class InvalidInput(ThreadkeepError):
    code = "invalid_input"

    @classmethod
    def naming_fields(cls, problems: Sequence[Mapping[str, Any]]) -> Self:
        """Build an error that names the fields in pydantic's `errors()`, without the input they quote."""
        named = [f"{'.'.join(map(str, each['loc'])) or 'input'}: {each['msg']}" for each in problems[:5]]
        return cls("; ".join(named))


class Unauthorized(ThreadkeepError):
    code = "unauthorized"


class Forbidden(ThreadkeepError):
    code = "forbidden"


class NotFound(ThreadkeepError):
    code = "not_found"


class Conflict(ThreadkeepError):
    code = "conflict"


class TooLarge(ThreadkeepError):
    code = "too_large"


class RateLimited(ThreadkeepError):
    code = "rate_limited"


class StorageError(ThreadkeepError):
    """The database is unreachable or cannot be written. The operator can act."""

    code = "storage_unavailable"


class ModelError(ThreadkeepError):
    """The model failed, after whatever retries were worth making."""

    code = "model_error"


class ContextOverflow(ModelError):
    """The request was too long for the model. The caller can shrink it."""

    code = "context_overflow"


class ContentRefused(ModelError):
    """A content filter refused this text. Asking again is of no use, but other text may pass."""

    code = "model_rejected"


class BadModelReply(ModelError):
    """The model answered, but not in a usable form."""

    code = "bad_model_reply"


class ReplyCutOff(BadModelReply):
    """The reply ran into its token limit. The caller can ask about less text."""

    code = "reply_cut_off"


class StaleWork(ThreadkeepError):
    """Work in flight lost its lease, or its input was erased. Its result must be dropped."""

    code = "stale_work"
