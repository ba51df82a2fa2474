"""Importing another product's history in the terminal: the estimate, the question and the progress."""

import asyncio
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich.console import Console
from rich.progress import Progress
from rich.prompt import Confirm

from assistant.cli.control_characters import printable
from assistant.models.settings import EMBEDDED
from assistant.service import open_database
from assistant.settings import Settings
from assistant.transfer.moving_in.history import History
from assistant.transfer.moving_in.importer import Importer
from assistant.transfer.moving_in.upkeep_cost import estimate_upkeep
from memory.errors import ThreadkeepError
from memory.text import counted
from tools.answers.estimates import ConfirmationRequired, Estimate

_RUN_AGAIN = "What was imported so far is kept. Run the command again to add the rest."


def move_in(
    settings: Settings, history: History, *, undelete: bool, confirmed: bool, can_ask: bool
) -> Counter[str]:
    """Estimate the upkeep, get consent if that is above the ceiling, and import. Returns the counts."""
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)

    async def survey(advance: Callable[[int], None]) -> tuple[Estimate, Counter[str]]:
        async with open_database(settings) as database:
            importer = Importer(settings, database, history, undelete=undelete)
            return await estimate_upkeep(settings, importer.additions(advance)), importer.counts

    async def store(advance: Callable[[int], None]) -> Counter[str]:
        async with open_database(settings) as database:
            importer = Importer(settings, database, history, undelete=undelete)
            await importer.store_all(advance)
            return importer.counts

    if omitted := +history.omitted:
        console.print(f"Left out {', '.join(f'{what}: {count:,}' for what, count in omitted.items())}.")
    with _progress(console, "Estimating", history.size) as advance:
        estimate, left_out = asyncio.run(survey(advance))
    if not estimate.calls:
        return left_out
    console.print(printable(_in_words(estimate, settings.cheap_model or settings.model)))
    if estimate.cost > settings.max_cost and not confirmed:
        if not (can_ask and sys.stdin.isatty()):
            raise ThreadkeepError(
                f"That is above the ceiling of ${settings.max_cost:g}, and there is no terminal to ask at. "
                "Pass --yes to go on.\nNothing was imported.",
                code=ConfirmationRequired.code,
            )
        if not Confirm.ask("Import it?", console=console, default=False):
            raise SystemExit("Nothing was imported.")
    try:
        with _progress(console, "Importing", history.size) as advance:
            return asyncio.run(store(advance))
    except ThreadkeepError as error:
        raise ThreadkeepError(f"{error.message}\n{_RUN_AGAIN}") from None
    except KeyboardInterrupt:
        raise SystemExit(_RUN_AGAIN) from None


@contextmanager
def _progress(console: Console, label: str, total: int) -> Iterator[Callable[[int], None]]:
    """Show a bar in a terminal, and yield the function that advances it."""
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        yield partial(progress.advance, progress.add_task(label, total=total))


def _in_words(estimate: Estimate, model: str) -> str:
    work = (
        f"Upkeep will read what is new in about {counted(estimate.calls, 'model call')} and "
        f"{estimate.input_tokens + estimate.output_tokens:,} tokens."
    )
    cost = f"${max(estimate.cost, 0.01):,.2f}"
    if model.startswith(EMBEDDED):
        return (
            f"{work} A hosted model would cost about {cost} at an assumed price; name the server's with "
            "--model. The embedded model costs nothing, but needs more calls and far more time."
        )
    return f"{work} With {model}, that costs about {cost}{' at an assumed price' * estimate.price_assumed}."
