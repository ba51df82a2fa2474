"""Estimates, the ceiling, stored results and their erasure, and fairness."""

import asyncio

import pytest
from sqlmodel import delete, select

from memory.errors import Conflict
from memory.store.tables import Conversation, Owner
from tests.support import eventually, sqlite_only
from tests.support.reader import Reader
from tools.answers.estimates import ConfirmationRequired
from tools.documents.map_results import MapResult
from tools.documents.tables import LIBRARY

FACT = r"Fact (\w+) holds\."
FACTS = [f"Fact {name} holds." for name in ("alder", "birch", "cedar", "damson", "elm", "fir")]
HOW_MANY = "How many facts are mentioned?"


async def stored(bench):
    return await bench.database.read(lambda session: [row.value for row in session.exec(select(MapResult))])


@sqlite_only
@pytest.mark.parametrize("prices", [{}, {"input_price": 2e-6, "output_price": 8e-6}])
async def test_a_run_above_the_ceiling_asks_first_even_without_prices(bench, chapters, prices):
    reader = bench.use(Reader(FACT), max_cost=0.001, **prices)
    document = await bench.upload(chapters(*FACTS))

    with pytest.raises(ConfirmationRequired) as refusal:
        await bench.ask(HOW_MANY, document)

    estimate = refusal.value.estimate
    assert not reader.seen
    assert estimate.price_assumed == (not prices)
    usage = (await bench.ask(HOW_MANY, document, max_cost=estimate.cost)).usage
    assert (usage.calls, usage.input_tokens) == (estimate.calls, estimate.input_tokens)
    assert (0 < usage.cost <= estimate.cost) if prices else usage.cost == 0
    assert (await bench.ask(HOW_MANY, document, max_cost=0)).usage.calls == 0


@sqlite_only
async def test_a_run_that_outgrows_its_estimate_stops_and_can_go_on(bench):
    bench.use(Reader(r"Fact (\d+) holds\.", reply_tokens=300), concurrency=1)
    document = await bench.upload("\n\n".join(f"Fact {number} holds." for number in range(1000, 1100)))
    with pytest.raises(ConfirmationRequired, match="stopped") as refusal:
        await bench.ask(HOW_MANY, document, max_cost=0.003)
    assert refusal.value.estimate.cost < 0.006
    assert (await bench.ask(HOW_MANY, document)).count == 100


@sqlite_only
async def test_a_count_over_short_chapters_costs_little_more_than_the_text(bench, chapters):
    bench.use(Reader(FACT), budget=8000)
    document = await bench.upload(chapters(*FACTS * 3, words=440))
    assert (await bench.ask(HOW_MANY, document)).usage.input_tokens <= 1.2 * document.tokens


async def test_an_edit_reads_only_what_changed_and_drops_what_is_gone(bench, chapters):
    bench.use(Reader(FACT))
    first = await bench.ask(HOW_MANY, await bench.upload(chapters(*FACTS)))
    edited = chapters(*FACTS).replace("Fact birch holds.", "Fact yew holds. Fact oak holds.")

    second = await bench.ask(HOW_MANY, await bench.upload(edited))

    assert (first.count, first.usage.calls, second.count, second.usage.calls) == (6, 6, 7, 1)
    assert first.citations[0]["version"] != second.citations[0]["version"]
    assert "birch" not in str(await stored(bench))


@sqlite_only
async def test_results_are_shared_by_no_other_owner_task_or_model(bench, chapters):
    reader = bench.use(Reader(FACT))
    document = await bench.upload(chapters(*FACTS), owner=LIBRARY)
    await bench.ask(HOW_MANY, document)
    assert (await bench.ask(HOW_MANY, document, owner="bob")).usage.calls == 6
    assert (await bench.ask("List all trees.", document)).usage.calls == 6
    bench.use(reader)
    object.__setattr__(bench.cheap.info, "name", "another")
    assert (await bench.ask(HOW_MANY, document)).usage.calls == 6


@sqlite_only
async def test_a_cancelled_run_stops_and_resumes(bench, chapters):
    reader = bench.use(Reader(FACT), concurrency=1)
    reader.on["map"] = lambda asked: asyncio.Event().wait() if "damson" in asked.text else None
    document = await bench.upload(chapters(*FACTS))
    running = asyncio.create_task(bench.ask(HOW_MANY, document))
    await eventually(lambda: len(reader.seen) == 4)
    running.cancel()
    await asyncio.wait([running])

    reader.on.clear()
    answer = await bench.ask(HOW_MANY, document)
    assert (answer.count, answer.usage.calls, len(reader.seen)) == (6, 3, 7)


@pytest.mark.parametrize("deleted", ["document", "conversation", "owner", "asker of the library"])
async def test_deleting_reaches_results_and_a_run_in_flight_cannot_bring_them_back(bench, chapters, deleted):
    reader = bench.use(Reader(FACT), concurrency=1)
    release = asyncio.Event()

    async def held(asked):
        await release.wait()
        return {"findings": [{"quote": FACTS[3], "name": "damson"}]}

    reader.on["map"] = lambda asked: held(asked) if "damson" in asked.text else None
    place = {"owner": LIBRARY} if "library" in deleted else {"conversation": "c"}
    running = asyncio.create_task(bench.ask(HOW_MANY, await bench.upload(chapters(*FACTS), **place)))
    await eventually(lambda: len(reader.seen) == 4)
    assert len(await stored(bench)) == 3

    if deleted == "document":
        await bench.documents.delete("ada", "d")
    else:
        rows = delete(Conversation) if deleted == "conversation" else delete(Owner).where(Owner.name == "ada")
        await bench.database.write(lambda session: session.exec(rows))
    release.set()

    with pytest.raises(Conflict, match="deleted or replaced"):
        await running
    assert (await stored(bench), len(reader.seen)) == ([], 4)


@sqlite_only
async def test_one_owners_many_jobs_do_not_hold_up_another(bench, chapters):
    reader, gate, order = Reader(FACT), asyncio.Semaphore(0), []

    async def one_at_a_time(request):
        if request.purpose == "map":
            order.append("bob" if "yew" in request.messages[1]["content"] else "ada")
            await gate.acquire()
        return reader(request)

    bench.use(one_at_a_time, concurrency=2)
    long, short = await bench.upload(chapters(*FACTS)), await bench.upload("Fact yew holds.", owner="bob")
    started = []
    jobs = [
        asyncio.create_task(bench.ask(f"List all {n} facts.", long, report=started.append)) for n in range(5)
    ]
    await eventually(lambda: len(started) == 5 and len(order) == 2)
    assert (await bench.ask("What holds?", short, owner="bob")).answer == "Fact yew holds."

    jobs.append(asyncio.create_task(bench.ask(HOW_MANY, short, owner="bob")))
    await eventually(lambda: bench.answerer._slots._shared._waiters)
    assert len(order) == 2
    for _ in range(31):
        gate.release()
    await asyncio.gather(*jobs)
    assert order.index("bob") <= 3
