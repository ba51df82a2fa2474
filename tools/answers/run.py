"""A run: the work of answering one question, with an account of what it has read and spent."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, nullcontext
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from memory.errors import BadModelReply, ModelError, ReplyCutOff
from memory.llm.model import Completion, Json, Model, ModelInfo, ModelRequest, Restart, Usage
from memory.store.tables import Owner
from memory.summaries.results import result_key
from tools.answers.estimates import Bill, ConfirmationRequired, Estimate
from tools.answers.steps.query_writing import QueryFollowUp
from tools.comparison.comparer import Comparer
from tools.documents.excerpts import Excerpt, joined
from tools.documents.table_queries import TableQueries
from tools.routing.meaning import MeaningReader
from tools.routing.routes import Route, Strategy
from tools.search.section_finder import SectionFinder
from tools.tool import OnProgress, Progress

T = TypeVar("T")
R = TypeVar("R")

TOO_DENSE: Json = {"too_dense": True}
"""The result of a step whose text has to be read in halves."""

_MAX_FAILURES_IN_A_ROW = 12
MAP_OUTPUT_SHARE = 0.15
"""How long the reply to a map request is expected to be, as a share of the request."""


class StoredResults(Protocol):
    """Where a run keeps the results of its steps, so that no text is read twice for one task."""

    async def load(self, keys: Sequence[str]) -> dict[str, Json]:
        """Return the results of those of `keys` that have one."""

    async def store(self, source: Excerpt | None, key: str, value: Json) -> None:
        """Keep a result until its source is erased. `source` is None if no one excerpt holds it."""


@dataclass(slots=True)
class RunAccount:
    """What a run has spent, read and failed to read, and the most that it may cost."""

    ceiling: float
    bill: Bill = field(default_factory=Bill)
    read: list[Excerpt] = field(default_factory=list)
    unread: list[Excerpt] = field(default_factory=list)
    dropped: int = 0
    """How many findings were dropped because their quote is not in the text."""
    is_rough: bool = False
    """Whether a small model picked the findings."""
    is_sample: bool = False
    """Whether a look-up read only some of many equal matches."""
    is_cut_short: bool = False
    """Whether there are more rows of a result, or more changes, than the answer shows."""
    error: ModelError | None = None
    failures_in_a_row: int = 0

    @property
    def complete(self) -> bool:
        return not (self.unread or self.dropped or self.is_cut_short or self.is_rough or self.is_sample)

    def approve(self, estimate: Estimate) -> None:
        """Raise `ConfirmationRequired` if spending `estimate` too would pass the ceiling."""
        if (total := self.bill.priced + estimate).cost > self.ceiling:
            raise ConfirmationRequired(total, self.ceiling)


@dataclass(frozen=True, slots=True)
class AccountedModel:
    """A model whose calls wait for a slot and are charged to a run's account."""

    model: Model
    account: RunAccount
    slot: Callable[[], AbstractAsyncContextManager[None]] = nullcontext

    @property
    def info(self) -> ModelInfo:
        return self.model.info

    async def stream(self, request: ModelRequest) -> AsyncGenerator[str | Restart | Completion, None]:
        async with self.slot(), aclosing(self.model.stream(request.metered_by(self))) as pieces:
            async for piece in pieces:
                yield piece

    def admit(self, request: ModelRequest) -> None:
        spent, ceiling = self.account.bill.priced, self.account.ceiling
        if request.purpose == "map" and spent.cost > ceiling:
            raise ConfirmationRequired(spent, ceiling, stopped=True)

    def charge(self, usage: Usage) -> None:
        self.account.bill.add(self, usage)


@dataclass(frozen=True, slots=True)
class Run:
    """A routed question, with the models, search and account that a strategy uses to answer it."""

    owner: Owner
    question: str
    route: Route
    scopes: Sequence[Excerpt]
    """The documents that the question is about, or a section of one."""
    main: Model
    cheap: Model
    finder: SectionFinder
    tables: TableQueries
    comparer: Comparer
    results: StoredResults
    account: RunAccount
    report: OnProgress
    reader: MeaningReader
    follow_up: QueryFollowUp | None = None

    @property
    def single_scope(self) -> Excerpt | None:
        return self.scopes[0] if len(self.scopes) == 1 else None

    @property
    def coverage(self) -> float:
        """The share of the text that was read, never rounded up to 1.

        Text that one step read and a later one failed on does not count, as it did not reach the answer.
        """
        account = self.account
        share = self.share_of(account.read + account.unread) - self.share_of(account.unread)
        return min(round(share, 4), 1.0 if share >= 1 else 0.9999)

    def share_of(self, excerpts: Sequence[Excerpt]) -> float:
        """Return how much of the run's text the excerpts cover."""
        whole = sum(scope.length for scope in self.scopes)
        return sum(each.length for each in joined(excerpts)) / max(whole, 1)

    def progress(self, step: str, done: int, total: int) -> None:
        self.report(Progress(self.route.strategy, step, done, total))

    async def estimate(self, requests: Iterable[ModelRequest]) -> Estimate:
        """Estimate the cost of those of the map requests that have no stored result."""

        def measure() -> dict[str, Estimate]:
            return {result_key(self.cheap, request): self._cost(request) for request in requests}

        costs = await asyncio.to_thread(measure)
        stored = await self.results.load(list(costs))
        return sum((cost for key, cost in costs.items() if key not in stored), Estimate())

    async def step(
        self, request: ModelRequest, source: Excerpt | None, ask: Callable[[], Awaitable[Json]]
    ) -> Json:
        """Return the stored result of `request`, or else call `ask` and store its result.

        `ask` gets a second try after an unusable reply. `source` holds all the text that the request derives
        from, if one excerpt does.
        """
        key = result_key(self.cheap, request)
        if stored := await self.results.load([key]):
            return stored[key]
        value = await self._ask_twice(ask)
        await self.results.store(source, key, value)
        return value

    async def read(
        self, request: ModelRequest, part: Excerpt, ask: Callable[[], Awaitable[Json]]
    ) -> Json | None:
        """Run a `step` and record `part` as read. On a model error, record it as unread and return None."""
        try:
            result = await self.step(request, part, ask)
        except ModelError:
            self.account.unread.append(part)
            return None
        self.account.read.append(part)
        return result

    async def each(self, step: str, items: Sequence[T], work: Callable[[T], Awaitable[R]]) -> list[R]:
        """Run `work` on every item, a few at a time, reporting progress. The results keep their order."""
        results: dict[int, R] = {}
        waiting = enumerate(items)

        async def worker() -> None:
            for index, item in waiting:
                results[index] = await work(item)
                self.progress(step, len(results), len(items))

        self.progress(step, 0, len(items))
        workers = [asyncio.ensure_future(worker()) for _ in items[: self.cheap.info.concurrency]]
        try:
            await asyncio.gather(*workers)
        finally:
            for unfinished in workers:
                unfinished.cancel()
            await asyncio.gather(*workers, return_exceptions=True)
        return [results[index] for index in range(len(items))]

    async def _ask_twice(self, ask: Callable[[], Awaitable[Json]]) -> Json:
        """Call `ask`, and once more after an unusable reply. After many failures in a row, raise at once."""
        account = self.account
        if account.error and account.failures_in_a_row >= _MAX_FAILURES_IN_A_ROW:
            # The model is down or useless. Leave the rest unread instead of paying to learn that again.
            raise type(account.error)(account.error.message, code=account.error.code)
        try:
            try:
                value = await ask()
            except ReplyCutOff:
                raise
            except BadModelReply:
                value = await ask()
        except ModelError as error:
            account.error = error
            account.failures_in_a_row += 1
            raise
        if value != TOO_DENSE:
            account.failures_in_a_row = 0
        return value

    def _cost(self, request: ModelRequest) -> Estimate:
        tokens = request.count_tokens()
        reply = request.max_tokens or min(int(tokens * MAP_OUTPUT_SHARE), self.cheap.info.reply_tokens)
        return Estimate.of(self.cheap, tokens, reply)


@dataclass(frozen=True, slots=True)
class UncheckedAnswer:
    """A strategy's answer, before it is checked."""

    text: str
    citations: Sequence[Json] = ()
    answered: bool = True
    evidence: Sequence[str] | None = None
    """What a model's text is checked against. Text that code wrote has none, and needs no check."""
    count: int | None = None
    items: Sequence[Json] = ()
    steps: Sequence[Json] = ()
    table: Json | None = None
    """The query that gave the answer, and its result."""
    strategy: Strategy | None = None
    """The strategy that took over, if the run's own could not answer."""


@dataclass(frozen=True, slots=True)
class Plan(Generic[T]):
    """Work that is prepared and costed. Making a plan calls no model."""

    estimate: Estimate
    execute: Callable[[], Awaitable[T]]


def ready(result: T) -> Plan[T]:
    """Wrap a result in a plan that costs nothing."""

    async def execute() -> T:
        return result

    return Plan(Estimate(), execute)
