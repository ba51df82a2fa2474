"""CPU time of key info's two hot paths: capture on entry, and choosing facts for a turn."""

import tempfile
import time
from collections.abc import Awaitable, Callable

from assistant.ops.schema import migrate
from memory.key_info.cache import KeyInfoCache
from memory.key_info.capture.reader import Capture
from memory.key_info.capture.secrets import mask_cards
from memory.messages.log import MessageLog, NewMessage
from memory.store.database import Database

_SENTENCE = "We went over the plan for the spring launch, and who will take which part of the work. "
_FILLERS = {
    "prose": _SENTENCE,
    "prose with numbers": _SENTENCE * 5 + "The order of 12 came to $40. ",
    "table": "2025-03-01,4471,19.99,order,ok\n",
    "digits in groups": "4111 ",
    "labels": "order number 1 ",
    "spaces": " ",
    "at signs": "a@",
    "key phrases": "deadline? ",
    "Chinese": "我们讨论了春季发布的计划，订单有3个。",
    "Traditional Chinese": "我們討論了春季發佈的計劃，訂單有3個。",
    "phones": "415-555-0134, ",
    "almost phones": "123 456 789 012 345, ",
}


async def run() -> None:
    capture = Capture(["deadline", "contract value"])
    print(f"{'ms of CPU':<22}{'capture: 100 chars':>20}{'100 kB':>9}{'1 MB':>9}{'mask_cards: 1 MB':>19}")
    for name, filler in _FILLERS.items():
        short, medium, long = ((filler * 10**6)[:size] for size in (100, 10**5, 10**6))
        brief = _cpu_ms(capture.in_message, short, 100)
        captures = "".join(f"{_cpu_ms(capture.in_message, text):>9.1f}" for text in (medium, long))
        print(f"{name:<22}{brief:>20.3f}{captures}{_cpu_ms(mask_cards, long):>19.1f}")
    with tempfile.TemporaryDirectory() as folder:
        database = Database(f"sqlite:///{folder}/threadkeep.db")
        migrate(database)
        for facts in (10, 1000, 10_000):
            await _turns(database, facts)
        database.close()


async def _turns(database: Database, facts: int) -> None:
    key_info = KeyInfoCache(database)
    log = MessageLog(database, key_info)

    async def state(numbers: range) -> int:
        orders = [NewMessage(str(n), "user", f"My order number is A-{70001 + n}") for n in numbers]
        return (await log.import_messages(str(facts), "chat", orders)).conversation.owner_pk

    for first in range(0, facts, 1000):
        owner_pk = await state(range(first, min(first + 1000, facts)))
    through = await database.read(key_info.newest_pk, owner_pk)

    async def turn() -> None:
        await database.read(key_info.for_prompt, owner_pk, "Where is order A-70007?", through, 1200)

    cold = await _async_cpu_ms(turn, 1)
    await state(range(facts, facts + 1))
    changed, warm = await _async_cpu_ms(turn, 1), await _async_cpu_ms(turn, 50)
    print(
        f"for_prompt, {facts:>6,} facts: {warm:.2f} ms; after a new fact {changed:.1f}; first call {cold:.1f}"
    )


def _cpu_ms(work: Callable[[str], object], text: str, times: int = 1) -> float:
    started = time.process_time()
    for _ in range(times):
        work(text)
    return (time.process_time() - started) * 1000 / times


async def _async_cpu_ms(work: Callable[[], Awaitable[None]], times: int) -> float:
    started = time.process_time()
    for _ in range(times):
        await work()
    return (time.process_time() - started) * 1000 / times
