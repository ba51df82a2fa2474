"""Reading old turns into summaries, key info and commitments, in the background.

Each message is read once. An idle conversation is read to its end, so that its key info is known,
but prompts keep those turns verbatim until a compaction moves past them.
"""

import logging
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial

from sqlalchemy import func, literal_column
from sqlmodel import Session, col, select

from memory.commitments.store import Commitment, open_commitments, store_commitments
from memory.derived.summaries import IS_VOIDED, verbatim_turns
from memory.key_info.cache import KeyInfoCache
from memory.key_info.extraction.known import KnownFacts
from memory.llm.budget import Budget
from memory.llm.model import Model
from memory.prompt.history import summary_roots
from memory.store.database import Database
from memory.store.leases import Job, JobKind, Lease
from memory.store.owners import relock_owner
from memory.store.tables import Conversation, Owner, Summary, now
from memory.summaries.attempts import Attempts
from memory.summaries.digest import digest
from memory.summaries.leaf import Leaf
from memory.summaries.merging import merge_summaries
from memory.summaries.plan import CompactionPlan, batch_tokens, plan_compaction, summary_tokens
from memory.summaries.results import CompactionResults
from memory.summaries.tree import SummaryNode, merge_nodes, summary_input_tokens

log = logging.getLogger(__name__)

_DATE_LABEL_TOKENS = 18
_STALLED_AFTER_FAILURES = 4


class Compactor:
    """The background job that summarises a conversation's turns and records their key info."""

    def __init__(
        self, database: Database, key_info: KeyInfoCache, model: Model, budget: Budget, idle_seconds: float
    ) -> None:
        self._database = database
        self._key_info = key_info
        self._model = model
        self._budget = budget
        self._idle = timedelta(seconds=idle_seconds)
        self._batch_tokens = batch_tokens(model, budget)
        self._summary_tokens = summary_tokens(model, budget)
        self.job_kind = JobKind("compact", self._pending, self._run, concurrency=model.info.concurrency)

    def is_due(self, conversation: Conversation) -> bool:
        return conversation.verbatim_tokens > self._budget.high_water

    def _pending(self, session: Session) -> list[Job]:
        """Return a job for each conversation with turns to read, or summaries to rewrite or merge."""
        jobs = select(Owner.name, Conversation.pk).join(Conversation)
        unread = jobs.where(Conversation.last_seq > Conversation.summarised_through)
        is_full = col(Conversation.verbatim_tokens) > self._budget.high_water
        since = now() - self._idle
        # Nobody is waiting in an old conversation, and an import of many must not take every slot.
        is_old = func.coalesce(Conversation.last_said_at, Conversation.updated_at) < since
        idle = unread.where((is_full & is_old) | (~is_full & (col(Conversation.updated_at) < since)))
        voided = jobs.where(col(Conversation.pk).in_(select(Summary.conversation_pk).where(IS_VOIDED)))
        unmerged = jobs.where(col(Conversation.needs_merging) == literal_column("true"))
        urgent = [
            Job(*row)
            for query in (unread.where(is_full, ~is_old), voided, unmerged)
            for row in session.exec(query)
        ]
        # A promise or a fact must be known before the later conversation that ends it is read.
        oldest_first = idle.order_by(col(Conversation.last_said_at), col(Conversation.pk))
        return urgent + [Job(*row, in_order=True) for row in session.exec(oldest_first)]

    async def _run(self, job: Job, lease: Lease) -> None:
        while plan := await self._database.read(
            plan_compaction, job.target, self._budget, self._batch_tokens, now() - self._idle
        ):
            for first, last in plan.leaves:
                if not await self._write_leaf(plan, lease, first, last):
                    break
            else:
                await self._merge_and_publish(plan, lease)

    def _attempts(
        self,
        plan: CompactionPlan,
        lease: Lease,
        turns: tuple[int, int],
        find_changes: Callable[[Session], set[int]],
    ) -> Attempts:
        results = CompactionResults(
            self._database, plan.owner, lease, plan.conversation_pk, turns, find_changes
        )
        return Attempts(results, is_stalled=lease.failures >= _STALLED_AFTER_FAILURES)

    async def _commit(
        self, plan: CompactionPlan, lease: Lease, work: Callable[[Session, Conversation], bool]
    ) -> bool:
        """Run `work` in a write transaction, if the lease is still held and the conversation exists.

        `work` checks its own inputs, so that the erasure of other text does not void it.
        """

        def fenced(session: Session) -> bool:
            relock_owner(session, plan.owner, unchanged=False)
            lease.verify(session)
            conversation = session.get(Conversation, plan.conversation_pk)
            return conversation is not None and work(session, conversation)

        return await self._database.write(fenced)

    async def _write_leaf(self, plan: CompactionPlan, lease: Lease, first: int, last: int) -> bool:
        """Summarise a range of turns, for the first time or after an erasure. False if the plan is stale."""

        def read_inputs(session: Session) -> tuple[Leaf, KnownFacts, list[Commitment]]:
            leaf = Leaf.read(session, plan.conversation_pk, first, last)
            until = max((message.created_at for message in leaf.messages), default=now())
            owed = open_commitments(session, plan.owner.pk, until)
            return leaf, self._key_info.known(session, plan.owner.pk, leaf.messages), owed

        leaf, known, owed = await self._database.read(read_inputs)
        attempts = self._attempts(plan, lease, (first, last), leaf.find_changes)
        read = await digest(self._model, leaf.messages, known, self._summary_tokens, attempts, owed)
        is_long = sum(message.tokens for message in leaf.messages) > self._model.info.budget

        def store(session: Session, conversation: Conversation) -> bool:
            if leaf.find_changes(session):
                return False
            if is_in_use := leaf.reserve_place(session, conversation):
                lease.note_progress(session)
            # Recording a secret voids the summaries over it, which are then written from masked text.
            # A long message is not read twice for that: `digest` has masked the secret in its summary.
            if is_long:
                self._key_info.store_reading(session, plan.owner.pk, leaf.messages, read.facts)
            if leaf.messages:
                session.add(leaf.as_row(read, is_in_use=is_in_use))
            if not is_long:
                self._key_info.store_reading(session, plan.owner.pk, leaf.messages, read.facts)
            store_commitments(session, plan.owner.pk, read.commitments)
            return is_in_use

        is_stored = await self._commit(plan, lease, store)
        if is_stored and read.passed_over:
            log.warning(
                "%s passed over %d message(s) in turns %d to %d, which %s would not summarise.",
                *(lease.key, len(read.passed_over), first, last, self._model.info.name),
            )
        return is_stored

    async def _merge_and_publish(self, plan: CompactionPlan, lease: Lease) -> None:
        """Merge the summaries until they fit, and have prompts show them in place of their turns.

        Both are stored in one step, so that the prompt's prefix changes once.
        """

        def read(session: Session) -> Sequence[Summary] | None:
            """Return the roots, or None while a leaf awaits rewriting: a merge would span the gap."""
            voided = select(Summary.pk).where(Summary.conversation_pk == plan.conversation_pk, IS_VOIDED)
            if session.exec(voided).first():
                return None
            return summary_roots(session, plan.conversation_pk, plan.compact_through)

        if (roots := await self._database.read(read)) is None:
            return
        nodes = {SummaryNode(root.text or "", root.first_turn, root.last_turn): root.pk for root in roots}

        def find_changes(session: Session) -> set[int]:
            texts = select(Summary.pk).where(col(Summary.pk).in_(nodes.values()), ~IS_VOIDED)
            return set(nodes.values()) - set(session.exec(texts))

        merged: list[SummaryNode] = []
        if merging := self._roots_to_merge(list(nodes), [root.level for root in roots]):
            turns = (merging[0].start, merging[-1].end)
            merged = await self._merge(merging, self._attempts(plan, lease, turns, find_changes))

        def store(session: Session, conversation: Conversation) -> bool:
            current = read(session)
            is_same = current is not None and [root.pk for root in current] == list(nodes.values())
            if (
                not is_same
                or session.get_one(Owner, plan.owner.pk).branch_changes != plan.owner.branch_changes
            ):
                return False
            for node in merged:
                _store_tree(session, node, nodes)
            conversation.needs_merging = False
            if plan.compact_through > conversation.compacted_through:
                conversation.compacted_through = plan.compact_through
                conversation.facts_through = self._key_info.newest_pk(session, plan.owner.pk)
            left = sum(tokens for _, tokens in verbatim_turns(session, conversation, self._budget))
            # What cannot be compacted yet, such as unanswered turns, must not keep the job pending.
            conversation.verbatim_tokens = min(left, self._budget.high_water) if plan.is_stuck else left
            return True

        await self._commit(plan, lease, store)

    def _roots_to_merge(self, roots: list[SummaryNode], levels: Sequence[int]) -> list[SummaryNode]:
        """Choose the newest, lowest roots to merge, or none if all fit the budget.

        Old summaries are thus seldom rewritten, and keep their detail.
        """
        costs = [root.tokens + _DATE_LABEL_TOKENS for root in roots]
        if len(roots) < 2 or sum(costs) <= self._budget.summaries:
            return []
        first = len(roots) - 2
        room = self._budget.summaries - self._summary_tokens - _DATE_LABEL_TOKENS
        while first and (levels[first - 1] <= levels[first] or sum(costs[:first]) > room):
            first -= 1
        return roots[first:]

    async def _merge(self, roots: list[SummaryNode], attempts: Attempts) -> list[SummaryNode]:
        merged = await merge_nodes(
            roots,
            partial(merge_summaries, self._model, attempts, self._summary_tokens),
            batch_tokens=summary_input_tokens(self._model),
            target=self._summary_tokens + 1,
        )
        if len(merged) == 1:
            return merged
        # Short summaries fit as they are, but under one date label instead of many.
        return [
            SummaryNode(
                "\n".join(node.text for node in merged), merged[0].start, merged[-1].end, tuple(merged)
            )
        ]


def _store_tree(session: Session, node: SummaryNode, stored: dict[SummaryNode, int]) -> Summary:
    """Store a node and its new descendants, and return its row. `stored` has the existing rows' keys."""
    if not node.children:
        return session.get_one(Summary, stored[node])
    children = [_store_tree(session, child, stored) for child in node.children]
    first, last = (
        min(children, key=lambda child: child.started_at),
        max(children, key=lambda child: child.ended_at),
    )
    parent = Summary(
        conversation_pk=children[0].conversation_pk,
        level=max(child.level for child in children) + 1,
        first_turn=node.start,
        last_turn=node.end,
        started_at=first.started_at,
        ended_at=last.ended_at,
        start_utc_offset=first.start_utc_offset,
        end_utc_offset=last.end_utc_offset,
        text=node.text,
        passed_over=[id for child in children for id in child.passed_over or ()] or None,
    )
    session.add(parent)
    session.flush()
    for child in children:
        child.parent_pk = parent.pk
    return parent
