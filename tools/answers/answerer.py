"""Answering a question about documents: choose a strategy, cost it, run it and check the result."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial

from memory.errors import InvalidInput, NotFound, ThreadkeepError, TooLarge
from memory.llm.model import Json, Model, Usage
from memory.llm.tokens import clip
from memory.search.encoder import Encodes
from memory.store.database import Database
from memory.store.tables import Owner
from memory.text import Span, clean
from tools.answers.checks import Checks, check_answer, judging_estimate
from tools.answers.estimates import Bill, Estimate
from tools.answers.fair_slots import FairSlots
from tools.answers.fixed_sentences import fixed_sentence
from tools.answers.gaps import caveats_of, gaps_of
from tools.answers.planning import choose_strategy, plan_strategy, query_or_read
from tools.answers.run import AccountedModel, Plan, Run, RunAccount, UncheckedAnswer, ready
from tools.answers.steps import second_opinion
from tools.answers.steps.query_results import missing_queries
from tools.answers.steps.query_writing import QueryFollowUp
from tools.comparison.comparer import Comparer
from tools.document import Document
from tools.documents.catalogue import unread_uploads
from tools.documents.excerpts import Excerpt, joined, whole_documents
from tools.documents.map_results import DocumentResults
from tools.documents.table_queries import TableQueries
from tools.routing.meaning import MeaningReader
from tools.routing.router import could_be_a_count, route_as, route_for
from tools.routing.routes import QuestionKind, Route, Strategy
from tools.routing.scopes import interpret, section_called
from tools.search.section_finder import SectionFinder
from tools.tool import OnProgress

SUMMARY_REQUEST = "Summarise the document, in its own language."
_MAX_QUESTION_TOKENS = 1000


@dataclass(frozen=True, slots=True)
class Question:
    """A question about some documents, with the caller's choices on how to answer it."""

    text: str
    documents: Sequence[Document]
    strategy: Strategy | None = None
    """Overrides the router's choice."""
    intent: QuestionKind | None = None
    """Overrides the router's reading of the question."""
    section: str | None = None
    """A number or title that narrows the question to one section of a single document."""
    within: Span | None = None
    """Offsets that narrow the question to one span of its first document."""
    read_all: bool = False
    """Whether all of the text is read, even where search would pick a part."""
    may_query: bool = True
    """Whether a query over the documents' tables may answer it."""
    max_cost: float | None = None
    verify: bool = False
    """Whether the main model also judges each claim of the answer."""
    earlier: str | None = None
    """For a follow-up such as "and pending?", the question that it asks again."""
    earlier_query: str | None = None
    """The query that answered `earlier`, if one did."""

    @property
    def in_full(self) -> str:
        """The question as a model gets it. A follow-up carries the question before it."""
        if not self.earlier:
            return self.text.strip()
        both = f"{self.earlier} {self.text}"
        return fixed_sentence("follow_up", both, earlier=self.earlier, now=self.text.strip())


@dataclass(frozen=True, slots=True)
class Answer:
    """A checked answer, with its citations, coverage and cost."""

    answer: str
    answered: bool
    strategy: Strategy
    intent: QuestionKind
    citations: Sequence[Json]
    coverage: float
    """The share of the text asked about that was read."""
    unread: Sequence[Json]
    """The spans that the model failed on."""
    count: int | None
    complete: bool
    """False if anything was unread or dropped, if only a sample was read, or if a small model judged."""
    items: Sequence[Json]
    steps: Sequence[Json]
    table: Json | None
    """The query that gave the answer, and its result."""
    checks: Checks
    estimate: Estimate
    usage: Usage

    def with_warnings(self, asked: str) -> str:
        """Return the answer's text with a warning of unsupported details, for people who see no `checks`."""
        if not self.checks.unsupported:
            return self.answer
        warning = fixed_sentence("unsupported", asked, what=", ".join(self.checks.unsupported))
        return f"{self.answer}\n\n{warning}"


@dataclass(frozen=True, slots=True)
class Forecast:
    """How a question would be answered, and at what cost."""

    strategy: Strategy
    intent: QuestionKind
    estimate: Estimate
    max_cost: float
    needs_confirmation: bool


def ignore_progress(_progress: object) -> None: ...


class Answerer:
    """Answers questions about documents, within a cost ceiling."""

    def __init__(
        self,
        database: Database,
        finder: SectionFinder,
        encoder: Encodes | None,
        main: Model,
        cheap: Model,
        max_cost: float,
    ) -> None:
        self.database = database
        self.max_cost = max_cost
        self.question_tokens = min(min(main.info.budget, cheap.info.budget) // 5, _MAX_QUESTION_TOKENS)
        self.tables = TableQueries(database)
        self._comparer = Comparer(database)
        self._finder = finder
        self._encoder = encoder
        self._main = main
        self._cheap = cheap
        self._slots = FairSlots(cheap.info.concurrency)

    async def estimate(self, owner: Owner, question: Question) -> Forecast:
        """Return the strategy and cost that `ask` would have. It calls no model."""
        run, plan, opinion = await self._prepare(owner, question, ignore_progress, Bill())
        estimate, ceiling = plan.estimate + opinion.estimate, run.account.ceiling
        return Forecast(run.route.strategy, run.route.intent, estimate, ceiling, estimate.cost > ceiling)

    async def ask(
        self, owner: Owner, question: Question, report: OnProgress = ignore_progress, bill: Bill | None = None
    ) -> Answer:
        """Answer the question, and check the answer against its sources.

        Raises `ConfirmationRequired`, before any call, if the estimate is above the ceiling.
        An error that stops the run midway has what was spent in its `usage` detail. A caller that
        may cancel the run can pass a `bill` to read afterwards.
        """
        bill = bill or Bill()
        run, plan, opinion = await self._prepare(owner, question, report, bill)
        run.account.approve(plan.estimate + opinion.estimate)
        try:
            if opinion.estimate.calls:
                await opinion.execute()
                run, plan, _ = await self._prepare(owner, question, report, bill)
                run.account.approve(plan.estimate)
            unchecked = await plan.execute()
            checks = await check_answer(run, unchecked, verify=question.verify)
        except ThreadkeepError as error:
            error.details["usage"] = asdict(bill.usage)
            raise
        account = run.account
        unread = joined(account.unread)
        queries = missing_queries(unchecked.text, unchecked.citations)
        uploads = [upload for _, upload in await self.database.read(unread_uploads, owner.name)]
        gaps = gaps_of(run, uploads, is_answered=unchecked.answered)
        return Answer(
            answer="\n\n".join([clean(unchecked.text), *queries, *caveats_of(run), *gaps]),
            answered=unchecked.answered,
            strategy=unchecked.strategy or run.route.strategy,
            intent=run.route.intent,
            citations=unchecked.citations,
            coverage=run.coverage,
            unread=[{"document": each.document.id, "start": each.start, "end": each.end} for each in unread],
            count=unchecked.count,
            complete=account.complete and not gaps,
            items=unchecked.items,
            steps=unchecked.steps,
            table=unchecked.table,
            checks=checks,
            estimate=plan.estimate + opinion.estimate,
            usage=account.bill.usage,
        )

    def start(
        self,
        owner: Owner,
        question: str,
        route: Route,
        scopes: Sequence[Excerpt],
        report: OnProgress,
        max_cost: float | None = None,
    ) -> Run:
        """Create a run whose model calls are charged to a new account. Nothing is asked yet."""
        account = RunAccount(self.max_cost if max_cost is None else max_cost)
        main = AccountedModel(self._main, account)
        cheap = AccountedModel(self._cheap, account, partial(self._slots.hold, owner.pk))
        results, reader = DocumentResults(self.database, owner), MeaningReader(self._encoder)
        return Run(
            owner,
            question,
            route,
            scopes,
            main,
            cheap,
            self._finder,
            self.tables,
            self._comparer,
            results,
            account,
            report,
            reader,
        )

    async def _prepare(
        self, owner: Owner, question: Question, report: OnProgress, bill: Bill
    ) -> tuple[Run, Plan[UncheckedAnswer], Plan[QuestionKind | None]]:
        """Validate and route the question. Returns its run, its plan, and a second opinion on its kind.

        That opinion costs nothing unless it is wanted and has not been given yet.
        """
        text = question.text.strip()
        if not text:
            raise InvalidInput("question: must not be blank")
        if clip(text, self.question_tokens) != text:
            raise TooLarge(f"A question may take at most {self.question_tokens} tokens with this model.")
        route, scopes = route_for(question.intent or "look_up"), whole_documents(question.documents)
        run = self.start(owner, question.in_full, route, scopes, report, question.max_cost)
        run.account.bill = bill
        if question.earlier and question.earlier_query:
            run = replace(run, follow_up=QueryFollowUp(question.earlier, question.earlier_query, text))
        opinion: Plan[QuestionKind | None] = ready(None)
        if not question.intent:
            route, scopes, opinion = await _interpret(run, question)
        scopes = await asyncio.to_thread(_narrowed, scopes, question)
        run = replace(run, route=_as_the_caller_wants(route, scopes, question), scopes=scopes)
        if question.strategy:
            plan = await plan_strategy(run)
        elif question.may_query and not (question.intent or question.read_all):
            run, plan = await query_or_read(run)
        else:
            run, plan = await choose_strategy(run)
        if question.verify:
            plan = replace(plan, estimate=plan.estimate + judging_estimate(run.main))
        # A model that gets the whole text, or writes a query, reads the question for itself.
        return run, plan, ready(None) if run.route.strategy in ("stuff", "query") else opinion


async def _interpret(run: Run, question: Question) -> tuple[Route, list[Excerpt], Plan[QuestionKind | None]]:
    """Return a question's route and scopes, and the second opinion that it wants. A stored one is applied."""
    text = question.text.strip()
    route, scopes = await asyncio.to_thread(interpret, run.reader, text, question.documents, question.earlier)
    opinion: Plan[QuestionKind | None] = ready(None)
    if route.is_unsure and not (question.strategy or question.read_all):
        opinion = await second_opinion.plan(replace(run, route=route))
    if not opinion.estimate.calls and (kind := await opinion.execute()) and kind != route.intent:
        route = route_as(kind, await asyncio.to_thread(run.reader.read, text))
    elif (question.strategy, route.intent) == ("map_reduce", "look_up"):
        meaning = await asyncio.to_thread(run.reader.read, text)
        route = route_as("count", meaning) if could_be_a_count(meaning) else route
    return route, scopes, opinion


def _narrowed(scopes: list[Excerpt], question: Question) -> list[Excerpt]:
    """Return the text to read: the caller's section or span, or else the scopes that the wording gave."""
    if question.section:
        return [_section(question.section, question.documents)]
    if question.within and not scopes[0].is_section:
        return [scopes[0].at(*question.within)]
    return scopes


def _as_the_caller_wants(route: Route, scopes: Sequence[Excerpt], question: Question) -> Route:
    """Apply the caller's `read_all` and `strategy`. A look-up in several documents is asked of each."""
    if question.read_all and route.intent in ("look_up", "topic"):
        route = Route("look_up", "map_reduce")
    elif len(scopes) > 1 and route.intent == "look_up":
        route = replace(route, strategy="decompose")
    return replace(route, read_all=question.read_all, strategy=question.strategy or route.strategy)


def _section(name: str, documents: Sequence[Document]) -> Excerpt:
    if len(documents) != 1:
        raise InvalidInput("section: needs exactly one document")
    if not (section := section_called(name, documents[0])):
        raise NotFound(
            f"The outline of {documents[0].filename} has no such section.", code="section_not_found"
        )
    return section
