"""What an answer says of text that it could not draw on, such as pictures of pages or a newer upload."""

from collections.abc import Sequence

from tools.answers.fixed_sentences import fixed_sentence, why_unreadable
from tools.answers.run import Run
from tools.documents.catalogue import UploadInfo
from tools.documents.excerpts import Excerpt
from tools.routing.routes import WHOLE_TEXT_INTENTS
from tools.routing.scopes import asks_within_a_part

_MANY_PAGES = 0.25
"""The share of unread pages from which even an answer that was found may well be the wrong one."""


def gaps_of(run: Run, uploads: Sequence[UploadInfo], *, is_answered: bool) -> list[str]:
    """Return the sentences on what could not be read of a run's documents."""
    needs_every_page = run.route.intent != "look_up" or not is_answered
    return [
        sentence
        for scope in run.scopes
        for sentence in gaps_in(scope, uploads, run.question, needs_every_page=needs_every_page)
    ]


def caveats_of(run: Run) -> list[str]:
    """Return the sentences that tell the user how the answer may be incomplete."""
    caveats = []
    spans_everything = run.route.intent in WHOLE_TEXT_INTENTS and not run.scopes[0].is_section
    if spans_everything and asks_within_a_part(run.question, run.route.phrase or run.route.subject):
        caveats.append(fixed_sentence("not_narrowed", run.question))
    if run.route.intent == "changes" and run.route.strategy != "compare":
        caveats.append(fixed_sentence("not_compared" if run.single_scope else "not_drafts", run.question))
    if run.account.unread:
        caveats.append(
            fixed_sentence(
                "unread", run.question, share=max(round(100 * run.share_of(run.account.unread)), 1)
            )
        )
    if run.account.is_sample:
        caveats.append(fixed_sentence("sample", run.question))
    if run.account.dropped:
        caveats.append(fixed_sentence("dropped", run.question, count=run.account.dropped))
    if run.account.is_rough and run.account.read:
        caveats.append(fixed_sentence("rough", run.question, share=max(round(100 * run.coverage), 1)))
    return caveats


def gaps_in(
    scope: Excerpt, uploads: Sequence[UploadInfo], question: str, *, needs_every_page: bool
) -> list[str]:
    """Return the sentences that an answer from `scope` needs. `uploads` are those that have not been read."""
    return _not_replaced(scope, uploads, question) + _unread_pages(scope, question, needs_every_page)


def _not_replaced(scope: Excerpt, uploads: Sequence[UploadInfo], question: str) -> list[str]:
    newer = next((each for each in uploads if each.id == scope.document.id), None)
    if newer is None or scope.document.in_library:
        return []
    why = why_unreadable(newer.error.code, newer.error.message, question) if newer.error else ""
    return [fixed_sentence("not_replaced", question, filename=scope.document.filename, why=why).strip()]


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
