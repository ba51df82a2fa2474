"""What documents add to a chat turn: passages for the prompt, or a whole answer."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from memory.errors import InvalidInput, NotFound, TooLarge
from memory.passage import Passage
from memory.search.recall import Recall
from memory.store.tables import Message, Owner
from tools.answers.answerer import Answerer, Question
from tools.answers.gaps import gaps_in
from tools.answers.steps import second_opinion
from tools.answers.strategies import find
from tools.answers.strategies.find import Selection
from tools.chat.attached_files import AttachedFiles, FileLister
from tools.chat.document_context import DocumentContext, DocumentRoom
from tools.chat.document_tools import DocumentTools
from tools.chat.follow_ups import for_the_next_turn
from tools.chat.likelier_file import likelier_file
from tools.chat.routed_message import KnownFiles, RoutedMessage, question_in, reader_for
from tools.chat.table_tool import TableTool
from tools.chat.turn_drafts import differences, drafts_meant
from tools.chat.turn_passages import beside_files, search_everywhere, select_pointed_at
from tools.chat.turn_runs import TurnRuns
from tools.chat.unread_uploads import at_hand, came_with_the_message, focus_among
from tools.documents.catalogue import UploadInfo
from tools.documents.excerpts import Excerpt, whole_documents
from tools.documents.store import Documents
from tools.routing.focus import focus_of, is_about_a_file
from tools.routing.router import route_for
from tools.routing.scopes import interpret
from tools.tool import OnProgress

_REVIEW_HINT = "First say what the attached file says, with its figures, and every risk in it. Then advise."


class _Standing(NamedTuple):
    """What a prompt has of the documents before any passage is chosen, and the room that this leaves."""

    files: AttachedFiles
    tables: list[Passage]
    has_scopes: bool
    """Whether `files` has all of the text that the message is about."""
    spare: int
    room_for_scopes: int


class TurnDocuments:
    """Decides what each chat turn gets of the owner's documents."""

    def __init__(
        self,
        documents: Documents,
        answerer: Answerer,
        recall: Recall,
        operators_tools: Collection[str] = (),
    ) -> None:
        self._recall = recall
        self._documents = documents
        self._answerer = answerer
        self._files = FileLister(answerer.database.caches)
        self.tools = DocumentTools(documents, answerer)
        self._runs = TurnRuns(answerer, recall, self.tools)
        self.tables = TableTool(documents, answerer, operators_tools)

    async def consult(
        self,
        owner: Owner,
        message: Message,
        recent: Sequence[Message],
        room: DocumentRoom,
        report: OnProgress,
        *,
        preview: bool = False,
        may_run: bool = True,
    ) -> DocumentContext:
        """Return passages and tools for the turn's prompt, or an answer that replaces its model call.

        Without `may_run`, it gives only passages and calls no model. A preview also waits for no upload.
        """
        may_run = may_run and not preview
        known = await self._known_files(owner, message)
        if not preview and await self._await_uploads(owner, message, recent, known.uploads):
            known = await self._known_files(owner, message)
        if not (known.visible or known.uploads):
            return DocumentContext()
        if may_run and (
            agreed := await self._runs.answer_if_agreed(owner, message, recent, known.own, report)
        ):
            return agreed
        routed = await asyncio.to_thread(self._route, owner, message, recent, known, report, may_run=may_run)
        is_look_up = routed.run.route.intent == "look_up"
        if may_run and (refusal := routed.missing.refusal(routed.focus, known.own, is_look_up=is_look_up)):
            return DocumentContext(answer=refusal)
        context = await self._computed(routed) or await self._read(routed, room)
        noted = await for_the_next_turn(self._recall, context, routed)
        if len(known.visible) > len(known.own) and not (routed.focus.explicit and routed.focus.documents):
            noted["library_at_hand"] = True
        return replace(_with_gaps(context, routed), details=context.details | noted)

    async def _known_files(self, owner: Owner, message: Message) -> KnownFiles:
        visible, uploads = await self._documents.visible_with_uploads(owner, message.conversation_pk)
        # A turn sees only what came before it, and a later message may already have become a document.
        visible = [each for each in visible if not message.pk or (each.message_pk or 0) <= message.pk]
        return KnownFiles(
            visible, [each for each in visible if not each.in_library], at_hand(uploads, message)
        )

    async def _await_uploads(
        self, owner: Owner, message: Message, recent: Sequence[Message], uploads: Sequence[UploadInfo]
    ) -> bool:
        """Wait for the uploads that the message may mean, so that "this" is never the file before the last.

        Returns whether there were any. Other messages do not wait for an owner's long scan.
        """
        waiting = [each for each in uploads if not each.error]
        if waiting and not await asyncio.to_thread(
            is_about_a_file, reader_for(self._recall, owner, message), message.visible_text
        ):
            waiting = [each for each in waiting if came_with_the_message(each, recent)]
        for upload in waiting:
            with suppress(InvalidInput, TooLarge, NotFound):
                await self._documents.wait(owner.name, upload.id)
        return bool(waiting)

    def _route(
        self,
        owner: Owner,
        message: Message,
        recent: Sequence[Message],
        known: KnownFiles,
        report: OnProgress,
        *,
        may_run: bool,
    ) -> RoutedMessage:
        reader, max_tokens = reader_for(self._recall, owner, message), self._answerer.question_tokens
        focus, missing = focus_among(
            known.own, known.uploads, message, lambda own: focus_of(reader, message, recent, own, max_tokens)
        )
        asked = question_in(focus)
        route, scopes = route_for("look_up"), list[Excerpt]()
        if (focus.documents or missing.reasons) and focus.text:
            route, scopes = interpret(reader, asked.text, asked.documents, asked.earlier)
        run = self._answerer.start(owner, asked.in_full, route, scopes, report)
        return RoutedMessage(message, recent, known, focus, missing, run, may_run)

    async def _computed(self, routed: RoutedMessage) -> DocumentContext | None:
        """Answer with a query, where the turn is not left to `query_table`. Returns None if none answers."""
        focus = routed.focus
        if not (
            routed.may_run and (queried := await self.tables.to_query(focus, routed.run, routed.known.own))
        ):
            return None
        computed = await self._answer(
            routed, replace(question_in(focus), documents=queried, strategy="query")
        )
        return computed if computed.sources or computed.confirmation else None

    async def _read(self, routed: RoutedMessage, room: DocumentRoom) -> DocumentContext:
        """Answer with a comparison or a reading of all the text if that is needed. Or else give passages."""
        standing = await self._standing(routed, room)
        if not standing.has_scopes:
            routed = await _reconsidered(routed)
        if compared := await self._compared(routed, standing):
            return compared
        focus, run = routed.focus, routed.run
        is_left_to_tool = room.has_tools and await self.tables.is_left_to_tool(focus, run, routed.known.own)
        needs_all = not is_left_to_tool and await self._needs_all_text(routed)
        fits = needs_all and not run.route.needs_code and await find.whole_text(run, standing.room_for_scopes)
        if needs_all and not fits and routed.may_run:
            return await self._read_through(routed, standing)

        selection = Selection([])
        if needs_all or (focus.explicit and run.scopes):
            selection = await select_pointed_at(routed, standing.room_for_scopes, standing.spare)
        if not selection.passages:
            selection = await search_everywhere(self._recall, routed, standing.spare)
        if standing.tables:
            selection = await self.tables.with_few_rows(run, selection, is_left_to_tool=is_left_to_tool)
        return await self._for_the_model(routed, standing, selection)

    async def _standing(self, routed: RoutedMessage, room: DocumentRoom) -> _Standing:
        run, known = routed.run, routed.known
        files = await self._files.list(run.owner, routed.message, known.own, known.uploads, room.files)
        spare = max(room.sections - files.tokens, room.sections // 4)
        tables = await self.tables.passages(run, known.own, spare // 2) if room.has_tools else []
        spare -= sum(each.tokens for each in tables)
        # The files that the message is about cost nothing more if they are in the prompt already.
        has_scopes = all(each.document.pk in files.whole for each in run.scopes)
        return _Standing(
            files, tables, has_scopes, spare, max(2 * room.files, spare) if has_scopes else spare
        )

    async def _compared(self, routed: RoutedMessage, standing: _Standing) -> DocumentContext | None:
        """Return the differences between two drafts, if the message asks for them."""
        run, own, files = routed.run, routed.known.own, standing.files
        if not (drafts := await drafts_meant(run, own)):
            return None
        if not routed.may_run:
            return DocumentContext(await differences(run, own, files.passages, standing.spare), files)
        question = replace(question_in(routed.focus), documents=drafts.documents, strategy="compare")
        return await self._answer(routed, question)

    async def _needs_all_text(self, routed: RoutedMessage) -> bool:
        """Return whether the message asks for a count, a summary or the like, and is about the document."""
        focus, route = routed.focus, routed.run.route
        if not routed.run.scopes or route.intent == "look_up" or focus.body == (0, 0):
            return False
        if route.intent == "changes":  # There are no two drafts, so only a clear request is worth a run.
            return focus.explicit and not route.is_unsure
        if focus.explicit:
            return True
        are_look_ups = route.intent == "compound" and set(route.parts.values()) <= {"look_up"}
        if route.is_unsure or are_look_ups:
            return False
        # A request's own words, such as "list", are in many a text that is not about its subject.
        queries = dict.fromkeys((focus.text, route.phrase or route.subject or focus.text))
        return all([await find.has_clear_match(replace(routed.run, question=each)) for each in queries])

    async def _read_through(self, routed: RoutedMessage, standing: _Standing) -> DocumentContext:
        """Answer from all of the text. If it had to be guessed among several files, say which were read."""
        # The latest file is read in any case, as search can miss what a reading finds.
        documents = [*filter(None, [await likelier_file(routed)]), *routed.focus.documents]
        # For a model without the tool, a query has been tried already.
        may_query = bool(standing.tables) or routed.run.route.intent == "compound"
        question = replace(question_in(routed.focus), documents=documents, may_query=may_query)
        context = await self._answer(routed, question)
        if not (routed.focus.is_guess and len(routed.known.own) > 1):
            return context
        names = ", ".join(each.filename for each in documents)
        return replace(context, answer=f"{context.answer}\n\n({names})")

    async def _for_the_model(
        self, routed: RoutedMessage, standing: _Standing, selection: Selection
    ) -> DocumentContext:
        """Put together the tables, the selected passages, any differences from another draft, and tools."""
        focus, run, known, files = routed.focus, routed.run, routed.known, standing.files
        shown = beside_files(files, selection, run)
        passages = standing.tables + shown.passages
        if run.scopes and (focus.explicit or selection.passages):
            left = standing.spare - sum(each.tokens for each in shown.passages)
            passages += await differences(run, known.own, [*files.passages, *shown.passages], left)
        # Offered tools, a small model writes needless calls as text, and answers in English.
        visible = () if run.main.info.is_small else known.visible
        tools = self.tools.offered(visible, can_query=bool(standing.tables))
        return replace(
            shown,
            passages=passages,
            tools=[*tools, *([self.tables.tool] if standing.tables else [])],
            hint=_REVIEW_HINT if focus.explicit and run.route.intent == "review" else "",
        )

    async def _answer(self, routed: RoutedMessage, question: Question) -> DocumentContext:
        return await self._runs.answer(routed.run.owner, question, routed.message, routed.run.report)


async def _reconsidered(routed: RoutedMessage) -> RoutedMessage:
    """Get a second opinion on an unsure kind. It is stored, so a run that follows agrees with it."""
    focus, run = routed.focus, routed.run
    if not (routed.may_run and run.route.is_unsure and focus.explicit and focus.body != (0, 0)):
        return routed
    opinion = await second_opinion.plan(run)
    kind = await opinion.execute() if opinion.estimate.cost <= run.account.ceiling else None
    if not kind or kind == run.route.intent:
        return routed
    return replace(routed, run=replace(run, route=route_for(kind)))


def _with_gaps(context: DocumentContext, routed: RoutedMessage) -> DocumentContext:
    """Add what the reply must say of text that it could not draw on. A run's answer has most of that."""
    if context.answer is not None:
        return replace(context, answer="\n\n".join([context.answer, *routed.missing.reasons]))
    run = routed.run
    scopes = {each.document.id: each for each in (*whole_documents(context.consulted), *run.scopes)}
    needs_every_page = run.route.intent != "look_up"
    gaps = {
        id: gaps_in(scope, routed.known.uploads, run.question, needs_every_page=needs_every_page)
        for id, scope in scopes.items()
        if not scope.document.in_library
    }
    return replace(context, gaps=gaps)
