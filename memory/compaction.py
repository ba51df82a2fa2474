"""Reading old turns into summaries and key info, in the background.

Each message is read once. An idle conversation is read to its end, so that its key info is known,
but prompts keep those turns verbatim until a compaction moves past them.
"""

from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial

from sqlmodel import Session, col, select

from memory.budget import Budget
from memory.compaction_plan import Plan, plan_compaction, verbatim_turns
from memory.digest import digest
from memory.history import summary_roots
from memory.key_info.cache import KeyInfoCache
from memory.model import Model
from memory.store.database import Database
from memory.store.leases import Chore, Job, Lease
from memory.store.owners import relock_owner
from memory.store.tables import Conversation, Message, Owner, Summary, now
from memory.summary_tree import Node, fold, summarise, summary_input_tokens

_DATE_LABEL_TOKENS = 18


class Compactor:
    def __init__(
        self, database: Database, key_info: KeyInfoCache, model: Model, budget: Budget, idle_seconds: float
    ) -> None:
        self._database = database
        self._key_info = key_info
        self._model = model
        self._budget = budget
        self._idle = timedelta(seconds=idle_seconds)
        self._batch_tokens = min(model.info.budget, budget.total) * 3 // 5
        self._summary_tokens = min(budget.one_summary, summary_input_tokens(model) // 3)
        self.chore = Chore("compact", self._pending, self._run, concurrency=model.info.concurrency)

    def is_due(self, conversation: Conversation) -> bool:
        return conversation.verbatim_tokens > self._budget.high_water

    def _pending(self, session: Session) -> list[Job]:
        jobs = select(Owner.name, Conversation.pk).join(Conversation)
        unread = jobs.where(
            Conversation.last_seq > Conversation.summarised_through,
            (col(Conversation.verbatim_tokens) > self._budget.high_water)
            | (col(Conversation.updated_at) < now() - self._idle),
        )
        voided = jobs.where(
            col(Conversation.pk).in_(select(Summary.conversation_pk).where(col(Summary.text).is_(None)))
        )
        return [Job(*row) for query in (unread, voided) for row in session.exec(query)]

    async def _run(self, job: Job, lease: Lease) -> None:
        while plan := await self._database.read(
            plan_compaction, job.target, self._budget, self._batch_tokens, now() - self._idle
        ):
            for first, last in plan.leaves:
                await self._write_leaf(plan, lease, first, last)
            await self._show(plan, lease)

    async def _commit(self, plan: Plan, lease: Lease, work: Callable[[Session, Conversation], None]) -> None:
        def fenced(session: Session) -> None:
            relock_owner(session, plan.owner)
            lease.verify(session)
            work(session, session.get_one(Conversation, plan.conversation_pk))

        await self._database.write(fenced)

    async def _write_leaf(self, plan: Plan, lease: Lease, first: int, last: int) -> None:
        """Summarise a range of turns, for the first time or after an erasure."""
        turns = select(Message).where(
            Message.conversation_pk == plan.conversation_pk,
            col(Message.turn).between(first, last),
            Message.role != "system",
        )
        messages, known = await self._database.read(
            lambda session: (
                session.exec(turns.order_by(col(Message.turn), col(Message.seq))).all(),
                self._key_info.known(session, plan.owner.pk),
            )
        )
        read = await digest(self._model, messages, known, self._summary_tokens) if messages else None

        def store(session: Session, conversation: Conversation) -> None:
            same = select(Summary).where(
                Summary.conversation_pk == conversation.pk, Summary.first_turn == first
            )
            for voided in session.exec(same):
                session.delete(voided)
            conversation.summarised_through = max(conversation.summarised_through, last)
            if read:
                times = [message.created_at for message in messages]
                session.add(
                    Summary(
                        conversation_pk=conversation.pk,
                        first_turn=first,
                        last_turn=last,
                        started_at=min(times),
                        ended_at=max(times),
                        text=read.summary,
                    )
                )
                self._key_info.record(session, plan.owner.pk, read.facts)

        await self._commit(plan, lease, store)

    async def _show(self, plan: Plan, lease: Lease) -> None:
        """Swap turns for their summaries in one step, so that the prompt's prefix changes once."""
        roots = await self._database.read(summary_roots, plan.conversation_pk, plan.compact_through)
        nodes = {Node(root.text or "", root.first_turn, root.last_turn): root.pk for root in roots}
        merged = await self._merge(list(nodes), [root.level for root in roots])

        def store(session: Session, conversation: Conversation) -> None:
            for node in merged:
                _store_tree(session, node, nodes)
            moved = plan.compact_through > conversation.compacted_through
            if moved:
                conversation.compacted_through = plan.compact_through
                conversation.facts_through = self._key_info.newest_pk(session, plan.owner.pk)
            left = sum(tokens for _, tokens in verbatim_turns(session, conversation, self._budget))
            # What cannot be compacted yet, such as unanswered turns, must not keep the job pending.
            conversation.verbatim_tokens = min(left, self._budget.high_water) if plan.is_stuck else left

        await self._commit(plan, lease, store)

    async def _merge(self, roots: list[Node], levels: Sequence[int]) -> list[Node]:
        """Merge the newest, lowest roots until all fit. Old summaries are rewritten seldom, so they keep."""
        costs = [root.tokens + _DATE_LABEL_TOKENS for root in roots]
        if len(roots) < 2 or sum(costs) <= self._budget.summaries:
            return []
        first = len(roots) - 2
        room = self._budget.summaries - self._summary_tokens - _DATE_LABEL_TOKENS
        while first and (levels[first - 1] <= levels[first] or sum(costs[:first]) > room):
            first -= 1
        merge = partial(summarise, self._model, max_tokens=self._summary_tokens, upkeep=True)
        merged = await fold(
            roots[first:],
            merge,
            batch_tokens=summary_input_tokens(self._model),
            target=self._summary_tokens + 1,
        )
        if len(merged) == 1:
            return merged
        # Short summaries fit as they are, but under one date label instead of many.
        return [Node("\n".join(node.text for node in merged), merged[0].start, merged[-1].end, tuple(merged))]


def _store_tree(session: Session, node: Node, stored: dict[Node, int]) -> Summary:
    if not node.children:
        return session.get_one(Summary, stored[node])
    children = [_store_tree(session, child, stored) for child in node.children]
    parent = Summary(
        conversation_pk=children[0].conversation_pk,
        level=max(child.level for child in children) + 1,
        first_turn=node.start,
        last_turn=node.end,
        started_at=min(child.started_at for child in children),
        ended_at=max(child.ended_at for child in children),
        text=node.text,
    )
    session.add(parent)
    session.flush()
    for child in children:
        child.parent_pk = parent.pk
    return parent
