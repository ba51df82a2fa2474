"""What documents add to a chat turn: passages for the prompt, or a whole answer."""

import asyncio
import logging
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from sqlmodel import Session, select

from memory.errors import InvalidInput, ModelError, NotFound, TooLarge
from memory.intents.intent import Intent, is_small_talk, may_follow_up
from memory.llm.tokens import clip_middle
from memory.passage import Passage
from memory.search.recall import Recall
from memory.store.tables import Message, Owner
from tools.answers.answerer import Answerer, Question
from tools.answers.consent import agrees
from tools.answers.estimates import CONFIRMED_MARGIN, ConfirmationRequired
from tools.answers.gaps import gaps_in
from tools.answers.run import Run
from tools.answers.steps import second_opinion
from tools.answers.strategies import find
from tools.answers.strategies.find import Selection
from tools.chat.attached_files import AttachedFiles, FileLister, as_passages
from tools.chat.document_context import DocumentContext, DocumentRoom
from tools.chat.document_tools import DocumentTools
from tools.chat.table_tool import TableTool
from tools.chat.turn_drafts import differences, drafts_meant
from tools.chat.unread_uploads import MissingFiles, at_hand, came_with_the_message, focus_among
from tools.document import Document
from tools.documents.catalogue import UploadInfo
from tools.documents.excerpts import Excerpt, in_order, whole_documents
from tools.documents.store import Documents
from tools.routing.focus import Focus, focus_of, is_about_a_file, repeatable_in
from tools.routing.meaning import MeaningReader
from tools.routing.router import route_for
from tools.routing.routes import REPEATABLE_INTENTS
from tools.routing.scopes import interpret
from tools.search.section_finder import SectionFinder
from tools.tool import OnProgress, Tool

log = logging.getLogger(__name__)

_OPENING_TOKENS = 60
_LIKELY = 0.5
_EARLIER_TOKENS = 100
_REVIEW_HINT = "First say what the attached file says about this, and any risk in it."


class _Sent(NamedTuple):
    """The files that a turn knows of."""

    visible: Sequence[Document]
    own: Sequence[Document]
    """Those of `visible` that are not the library's."""
    uploads: Sequence[UploadInfo]


class TurnDocuments:
    """Decides what each chat turn gets of the owner's documents, and checks the reply against them."""

    def __init__(
        self,
        documents: Documents,
        finder: SectionFinder,
        answerer: Answerer,
        recall: Recall,
        operators_tools: Collection[str] = (),
    ) -> None:
        self._recall = recall
        self._documents = documents
        self._finder = finder
        self._answerer = answerer
        self._files = FileLister(answerer.database.caches)
        self._tools = DocumentTools(documents, answerer)
        self.tables = TableTool(documents, answerer, operators_tools)

    async def consult(
        self,
        owner: Owner,
        question: Message,
        recent: Sequence[Message],
        room: DocumentRoom,
        report: OnProgress,
        preview: bool = False,
    ) -> DocumentContext:
        """Return passages and tools for the turn's prompt, or an answer that replaces its model call.

        A preview calls no model.
        """
        sent = await self._sent(owner, question)
        if not preview and await self._await_uploads(owner, question, recent, sent.uploads):
            sent = await self._sent(owner, question)
        if not (sent.visible or sent.uploads):
            return DocumentContext()
        own = sent.own
        pending = None if preview else await self._pending_question(owner, recent, own)
        if pending and await agrees(self._recall, question.text):
            agreed = await self._answer(owner, *pending, report, agreed=_agreed_cost(recent[-1]))
            return replace(agreed, details=agreed.details | {"repeatable": repeatable_in(recent)})

        focus, missing, run = await asyncio.to_thread(
            self._route_question, owner, question, recent, sent, report
        )
        if not preview and (refusal := missing.refusal(focus, own, is_look_up=run.route.intent == "look_up")):
            return DocumentContext(answer=refusal)
        context = await self._context(question, recent, sent, room, focus, run, preview)
        return _open_to_follow_up(_with_gaps(context, missing, sent, run), focus, run, question)

    async def _sent(self, owner: Owner, question: Message) -> _Sent:
        visible, uploads = await self._documents.visible_with_uploads(owner, question.conversation_pk)
        # A turn sees only what came before it, and a later message may already have become a document.
        visible = [each for each in visible if not question.pk or (each.message_pk or 0) <= question.pk]
        return _Sent(visible, [each for each in visible if not each.in_library], at_hand(uploads, question))

    async def _context(
        self,
        question: Message,
        recent: Sequence[Message],
        sent: _Sent,
        room: DocumentRoom,
        focus: Focus,
        run: Run,
        preview: bool,
    ) -> DocumentContext:
        """Return what the documents give a message, once it has been routed."""
        owner, report, own = run.owner, run.report, sent.own
        if not preview and (computed := await self._compute(focus, run, own, question)):
            return computed
        files = await self._files.list(owner, question, own, sent.uploads, room.files)
        # The files that the message is about cost nothing more if they are in the prompt already.
        is_shown = all(each.document.pk in files.whole for each in run.scopes)
        spare = max(room.sections - files.tokens, room.sections // 4)
        tables = await self.tables.passages(run, own, spare // 2)
        spare -= sum(each.tokens for each in tables)
        max_tokens = max(2 * room.files, spare) if run.scopes and is_shown else spare
        if focus.explicit and focus.body != (0, 0) and not (is_shown or preview):
            run = await _reconsidered(run)
        if drafts := await drafts_meant(run, own):
            if preview:
                return DocumentContext(await differences(run, own, files.passages, spare), files)
            asked = replace(_question(focus), documents=drafts.documents, strategy="compare")
            return await self._answer(owner, asked, question, report)
        is_left_to_tool = await self.tables.is_left_to_tool(focus, run, own)
        if run.scopes and not is_left_to_tool and await self._needs_all_text(focus, run):
            whole = None if run.route.needs_code else await find.whole_text(run, max_tokens)
            if not whole and not preview:
                # For a model without the tool, a query has been tried already.
                asked = replace(_question(focus), may_query=bool(tables) or run.route.intent == "compound")
                return await self._answer(owner, asked, question, report)
            selection = whole or await self._select(replace(focus, explicit=True), run, max_tokens, preview)
        else:
            selection = await self._select(focus, run, max_tokens, preview)
        for searched in () if selection.passages else await self._queries(owner, focus.text, recent):
            if (selection := await self._search(run, searched, sent.visible, spare)).passages:
                break
        if tables:
            selection = await self.tables.with_few_rows(owner, selection, is_left_to_tool=is_left_to_tool)
        tools = self._tools.all if own else [self._tools.search] if sent.visible else []
        shown = _beside(files, selection, run, [*tools, self.tables.tool] if tables else list(tools))
        if run.scopes and (focus.explicit or selection.passages):
            spare -= sum(each.tokens for each in shown.passages)
            shown.passages.extend(await differences(run, own, [*files.passages, *shown.passages], spare))
        is_review = focus.explicit and run.route.intent == "review"
        return replace(shown, passages=tables + shown.passages, hint=_REVIEW_HINT if is_review else "")

    def _reader(self, owner: Owner, question: Message) -> MeaningReader:
        return MeaningReader(self._recall.encoder_sharing(owner.name, question.visible_text))

    async def _await_uploads(
        self, owner: Owner, question: Message, recent: Sequence[Message], uploads: Sequence[UploadInfo]
    ) -> bool:
        """Wait for the uploads that the message may mean, so that "this" is never the file before the last.

        Returns whether there were any. Other messages do not wait for an owner's long scan.
        """
        waiting = [each for each in uploads if not each.error]
        if waiting and not await asyncio.to_thread(
            is_about_a_file, self._reader(owner, question), question.visible_text
        ):
            waiting = [each for each in waiting if came_with_the_message(each, recent)]
        for upload in waiting:
            with suppress(InvalidInput, TooLarge, NotFound):
                await self._documents.wait(owner.name, upload.id)
        return bool(waiting)

    def _route_question(
        self,
        owner: Owner,
        question: Message,
        recent: Sequence[Message],
        sent: _Sent,
        report: OnProgress,
    ) -> tuple[Focus, MissingFiles, Run]:
        reader, max_tokens = self._reader(owner, question), self._answerer.question_tokens
        focus, missing = focus_among(
            sent.own, sent.uploads, question, lambda own: focus_of(reader, question, recent, own, max_tokens)
        )
        asked = _question(focus)
        route, scopes = route_for("look_up"), list[Excerpt]()
        if (focus.documents or missing.reasons) and focus.text:
            route, scopes = interpret(reader, asked.text, asked.documents, asked.earlier)
        return focus, missing, self._answerer.start(owner, asked.in_full, route, scopes, report)

    async def _compute(
        self, focus: Focus, run: Run, own: Sequence[Document], message: Message
    ) -> DocumentContext | None:
        """Answer with a query, where the turn is not left to `query_table`. Returns None if none answers."""
        if not (documents := await self.tables.to_query(focus, run, own)):
            return None
        question = replace(_question(focus), documents=documents, strategy="query")
        computed = await self._answer(run.owner, question, message, run.report)
        return computed if computed.sources or computed.confirmation else None

    async def _needs_all_text(self, focus: Focus, run: Run) -> bool:
        """Return whether the message asks for a count, a summary or the like, and is about the document."""
        intent = run.route.intent
        if intent == "look_up" or focus.body == (0, 0):
            return False
        if focus.explicit:
            return True
        if run.route.is_unsure or (intent == "compound" and set(run.route.parts.values()) <= {"look_up"}):
            return False
        return bool(
            await self._finder.find(focus.documents, focus.text, find.FIND_TOKENS, only_relevant=True)
        )

    async def _select(self, focus: Focus, run: Run, room: int, preview: bool) -> Selection:
        """Choose passages of the text that the message points at, whether or not any seems relevant."""
        if not (focus.explicit and run.scopes):
            return Selection([])
        if whole := await find.whole_text(run, room):
            return whole
        if not ((section := run.single_scope) and section.is_section):
            return await find.search(run, min(room, find.FIND_TOKENS))
        plan = await find.plan_section(run, section, room)
        if not preview and plan.estimate.cost <= run.account.ceiling:
            try:
                return await plan.execute()
            except (ModelError, ConfirmationRequired):
                log.warning("A section could not be summarised, so the turn has only its key passages.")
        return Selection(await find.key_passages(run, section, room))

    async def _queries(self, owner: Owner, text: str, recent: Sequence[Message]) -> list[str]:
        """Return what to search for, in the order to try. A follow-up is joined with the question before it.

        "And how long does it last?" would find nothing by itself.
        """
        if not text or is_small_talk(intents := await self._recall.intents(owner.name, text)):
            return []
        earlier = next((message for message in reversed(recent) if message.role == "user"), None)
        if not (earlier and may_follow_up(text, intents)):
            return [text]
        joined = f"{clip_middle(earlier.visible_text, 60)}\n{text}"
        return [joined, text] if intents.get(Intent.follow_up, 0) > _LIKELY else [text, joined]

    async def _search(self, run: Run, query: str, visible: Sequence[Document], room: int) -> Selection:
        if not visible:
            return Selection([])
        everywhere = replace(run, question=query, scopes=whole_documents(visible))
        return await find.search(everywhere, min(room, find.FIND_TOKENS), only_relevant=True)

    async def _answer(
        self,
        owner: Owner,
        question: Question,
        message: Message,
        report: OnProgress,
        *,
        agreed: float | None = None,
    ) -> DocumentContext:
        """Answer with a whole run, or ask for consent if it would cost more than the ceiling.

        `agreed` is the estimated cost that the user has consented to.
        """
        if agreed is not None:
            forecast = await self._answerer.estimate(owner, question)
            # The estimate of a query leaves out the reading that follows if the model declines it.
            cost = agreed if forecast.strategy == "query" else forecast.estimate.cost
            question = replace(question, max_cost=forecast.max_cost + CONFIRMED_MARGIN * cost)
        try:
            answer = await self._answerer.ask(owner, question, report)
        except ConfirmationRequired as error:
            versions = {document.id: document.version for document in question.documents}
            details = {
                "estimate": error.estimate.as_json(),
                "pending": {"id": message.id, "documents": versions},
            }
            asking, offer = error.as_question(question.text), error.as_offer(question.text)
            return DocumentContext(answer=asking, confirmation=offer, details=details)
        return DocumentContext(
            answer=answer.with_warnings(question.text),
            sources=list(answer.citations),
            details={
                "strategy": answer.strategy,
                "coverage": answer.coverage,
                "complete": answer.complete,
                "count": answer.count,
                "estimate": answer.estimate.as_json(),
            },
        )

    async def _pending_question(
        self, owner: Owner, recent: Sequence[Message], own: Sequence[Document]
    ) -> tuple[Question, Message] | None:
        """Return the question that the last turn asked consent for, and the message that holds it."""
        last_turn = [message for message in recent if message.turn == recent[-1].turn]
        pending = (last_turn[-1].details or {}).get("documents", {}).get("pending") if last_turn else None
        if pending:
            # Consent to one version's cost is no consent to another's.
            own = [each for each in own if pending["documents"].get(each.id) == each.version]
            asked = await self._answerer.database.read(
                _find_message, last_turn[-1].conversation_pk, pending["id"]
            )
            last_turn = [asked] if asked and len(own) == len(pending["documents"]) else []
        for message in last_turn:
            if message.role == "tool" and (question := self._tools.unconfirmed_question(message, own)):
                return question, message
            if pending and message.role == "user":
                before = [each for each in recent if each.turn < message.turn]
                reader, max_tokens = self._reader(owner, message), self._answerer.question_tokens
                focus = await asyncio.to_thread(focus_of, reader, message, before, own, max_tokens)
                return replace(_question(focus), documents=own), message
        return None


def _question(focus: Focus) -> Question:
    earlier = clip_middle(focus.earlier.visible_text, _EARLIER_TOKENS) if focus.earlier else None
    return Question(focus.text, focus.documents, within=focus.body, earlier=earlier)


async def _reconsidered(run: Run) -> Run:
    """Get a second opinion on an unsure kind. It is stored, so a run that follows agrees with it."""
    if not run.route.is_unsure:
        return run
    opinion = await second_opinion.plan(run)
    kind = await opinion.execute() if opinion.estimate.cost <= run.account.ceiling else None
    return replace(run, route=route_for(kind)) if kind and kind != run.route.intent else run


def _with_gaps(context: DocumentContext, missing: MissingFiles, sent: _Sent, run: Run) -> DocumentContext:
    """Add what the reply must say of text that it could not draw on. A run's answer has most of that."""
    if context.answer is not None:
        return replace(context, answer="\n\n".join([context.answer, *missing.reasons]))
    scopes = {each.document.id: each for each in (*whole_documents(context.consulted), *run.scopes)}
    needs_every_page = run.route.intent != "look_up"
    gaps = {
        id: gaps_in(scope, sent.uploads, run.question, needs_every_page=needs_every_page)
        for id, scope in scopes.items()
        if not scope.document.in_library
    }
    return replace(context, gaps=gaps)


def _open_to_follow_up(context: DocumentContext, focus: Focus, run: Run, message: Message) -> DocumentContext:
    """Note in the reply's details which question a follow-up such as "and pending?" would ask again."""
    if not (run.route.intent in REPEATABLE_INTENTS or context.details.get("strategy") == "query"):
        return context
    # A query may have found its table in another file than the latest.
    queried = [source["document"] for source in context.sources if "query" in source]
    documents = list(dict.fromkeys(queried or (each.id for each in focus.documents)))
    repeatable = {"id": (focus.earlier or message).id, "documents": documents}
    return replace(context, details=context.details | {"repeatable": repeatable})


def _agreed_cost(reply: Message) -> float:
    return float((reply.details or {}).get("confirmation", {}).get("estimate", {}).get("cost", 0))


def _beside(files: AttachedFiles, selection: Selection, run: Run, tools: list[Tool]) -> DocumentContext:
    """Return the files together with the selected passages that they do not hold already."""
    excerpts = in_order(each for each in selection.passages if each.document.pk not in files.whole)
    passages = as_passages(excerpts, files.last_number, with_filename=True)
    if excerpts and selection.summary:
        opening = run.scopes[0].split(_OPENING_TOKENS)[0]
        passages.insert(0, Passage(find.SUMMARY_LABEL, selection.summary, opening.citation(None)))
    # Help articles repeat one another, and nobody counts them.
    if is_sample := selection.is_sample and any(not each.document.in_library for each in excerpts):
        passages.append(Passage("", find.SAMPLE_NOTE))
    consulted = {each.document.pk: each.document for each in selection.passages}
    shown = sum(each.length for each in excerpts)
    shown += sum(len(each.content.text) for each in consulted.values() if each.pk in files.whole)
    total = sum(len(each.content.text) for each in consulted.values())
    details = {"strategy": "find", "coverage": round(shown / total, 4)} if consulted else {}
    return DocumentContext(
        passages,
        files,
        consulted=list(consulted.values()),
        is_sample=is_sample,
        tools=tools,
        details=details | ({"complete": False} if is_sample else {}),
    )


def _find_message(session: Session, conversation_pk: int, id: str) -> Message | None:
    return session.exec(
        select(Message).where(Message.conversation_pk == conversation_pk, Message.id == id)
    ).first()
