"""Deciding which two texts "what changed?" is about, when a chat message need not say."""

from collections.abc import Sequence
from dataclasses import replace

from tools.answers.run import Run
from tools.answers.strategies import compare
from tools.document import Document
from tools.documents.excerpts import whole_documents
from tools.routing.scopes import named_documents

_OTHERS_TRIED = 3


async def drafts_meant(run: Run, own: Sequence[Document]) -> Sequence[Document]:
    """Return two drafts, the older first, or one document that has an earlier version, or else nothing.

    Unless the message names the files, the likeliest one is also tried alone, and with the latest others.
    """
    meant = [scope.document for scope in run.scopes]
    choices = [meant]
    if len(named := named_documents(run.question, own)) < 2:
        latest = (named or meant)[-1]
        others = [each for each in reversed(own) if each is not latest][:_OTHERS_TRIED]
        choices += [[latest], *([other, latest] for other in others)]
    for pks in dict.fromkeys(frozenset(each.pk for each in choice) for choice in choices):
        documents = [each for each in own if each.pk in pks]
        if await compare.plan(replace(run, scopes=whole_documents(documents))):
            return documents
    return []
