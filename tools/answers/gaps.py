"""What an answer says of text that it could not draw on: pages that are pictures, and a newer upload."""

from collections.abc import Sequence

from tools.answers.fixed_sentences import fixed_sentence, why_unreadable
from tools.documents.catalogue import UploadInfo
from tools.documents.excerpts import Excerpt

_MANY_PAGES = 0.25
"""The share of unread pages from which even an answer that was found may well be the wrong one."""


def gaps_in(
    scope: Excerpt, uploads: Sequence[UploadInfo], question: str, *, needs_every_page: bool
) -> list[str]:
    """Return the sentences that an answer from `scope` needs. `uploads` are those that have not been read."""
    return _earlier_version(scope, uploads, question) + _unread_pages(scope, question, needs_every_page)


def _earlier_version(scope: Excerpt, uploads: Sequence[UploadInfo], question: str) -> list[str]:
    newer = next((each for each in uploads if each.id == scope.document.id), None)
    if newer is None or scope.document.in_library:
        return []
    why = why_unreadable(newer.error.code, newer.error.message, question) if newer.error else ""
    return [fixed_sentence("earlier_version", question, filename=scope.document.filename, why=why).strip()]


def _unread_pages(scope: Excerpt, question: str, needs_every_page: bool) -> list[str]:
    content = scope.document.content
    if not content.unread_pages:
        return []
    pages = range(content.page_at(scope.start) or 1, (content.page_at(max(scope.end - 1, 0)) or 1) + 1)
    count = sum(page in pages for page in content.unread_pages)
    if not count or not (needs_every_page or count >= _MANY_PAGES * len(pages)):
        return []
    filename = scope.document.filename
    return [fixed_sentence("unread_pages", question, filename=filename, count=count, total=len(pages))]
