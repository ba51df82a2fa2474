"""Answering one question about files in the terminal, without a server.

The answer goes to standard output, and everything else to standard error.
"""

import asyncio
import hashlib
import logging
import math
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic_core import to_json
from rich import progress as bars
from rich.console import Console
from rich.prompt import Confirm

from assistant.cli.control_characters import printable, printable_json
from assistant.cli.local_documents import LocalDocuments, open_local_documents
from assistant.delivery.labels import activity_label
from assistant.models import open_models
from assistant.settings import Settings, load_settings
from memory.errors import InvalidInput, ModelError, ThreadkeepError
from memory.llm.model import Usage
from memory.search.encoder import load_encoder
from memory.text import clean, counted
from tools.answers.answerer import Answer, Answerer, Question
from tools.answers.citation_labels import citation_label
from tools.answers.estimates import Bill, ConfirmationRequired
from tools.document import Document
from tools.documents.catalogue import PagesRead
from tools.readers.limits import check_upload
from tools.routing.routes import COUNTED_INTENTS
from tools.tool import Progress

KEPT_FILES = 20


@dataclass(frozen=True, slots=True)
class LocalQuestion:
    """A question, the files that it is about, and the command's flags."""

    files: Sequence[Path]
    question: Question
    confirmed: bool
    as_json: bool
    keep: bool


def run(request: LocalQuestion, options: Mapping[str, Any]) -> None:
    """Answer the question and print the result. Those `options` that name a setting override it."""
    logging.basicConfig(level=logging.WARNING, format="%(message)s")
    logging.getLogger("assistant.models").setLevel(logging.INFO)
    settings = load_settings(
        **{name: options[name] for name in options.keys() & Settings.model_fields.keys()}
    )
    console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    answer = asyncio.run(_answer(request, settings, console))
    if request.as_json:
        _print(printable_json(to_json(answer, indent=2).decode()))
        return
    _print(printable("\n".join([answer.with_warnings(request.question.text), *_source_lines(answer)])))
    coverage = math.floor(answer.coverage * 100)
    console.print(f"\nRead {coverage}% in {_describe_usage(answer.usage)}", style="dim")


def _describe_usage(usage: Usage) -> str:
    cost = f", ${usage.cost:.4f}" if usage.cost else ""
    return (
        f"{counted(usage.calls, 'model call')}, {counted(usage.input_tokens, 'token')} in "
        f"and {usage.output_tokens:,} out{cost}"
    )


def _print(text: str) -> None:
    """Write a line to standard output, always as UTF-8.

    On Windows, redirected output has a code page that lacks most of a document's letters.
    """
    sys.stdout.buffer.write(f"{text}\n".encode())
    sys.stdout.flush()


async def _answer(request: LocalQuestion, settings: Settings, console: Console) -> Answer:
    """Read the files and answer the question, asking first if the estimate is above the ceiling."""
    contents = {path: _read_file(path) for path in request.files}
    async with AsyncExitStack() as stack:
        folder = (
            settings.data_path("")
            if request.keep
            else Path(stack.enter_context(tempfile.TemporaryDirectory()))
        )
        encoder = None if request.question.intent == "summary" else await load_encoder(settings.encoder)
        local = await stack.enter_async_context(
            open_local_documents(settings, folder / "questions.db", encoder)
        )
        documents = await _read_all(local, contents, console)
        question = replace(request.question, text=clean(request.question.text), documents=documents)
        models = await stack.enter_async_context(open_models(settings))
        answerer = local.answerer(
            models.main, models.cheap, sys.maxsize if request.confirmed else settings.max_cost
        )

        forecast = await answerer.estimate(local.owner, question)
        if (
            forecast.strategy not in ("compare", "query", "stuff", "summarize")
            and forecast.intent not in COUNTED_INTENTS
        ):
            with console.status("Indexing"):
                for document in documents:
                    await local.finder.index(document)
        try:
            return await _ask_with_progress(answerer, local, question, console)
        except ConfirmationRequired as error:
            if not sys.stdin.isatty():
                raise ThreadkeepError(
                    f"{error.figures} Pass --yes, or raise --max-cost.", code=error.code
                ) from None
            if not Confirm.ask(error.as_question(question.text), console=console, default=False):
                raise SystemExit(1) from None
        return await _ask_with_progress(answerer, local, replace(question, max_cost=sys.maxsize), console)


def _read_file(path: Path) -> bytes:
    try:
        check_upload(path.stat().st_size)
        return path.read_bytes()
    except OSError as error:
        raise InvalidInput(f"{path}: {error.strerror}") from None


async def _read_all(
    local: LocalDocuments, contents: Mapping[Path, bytes], console: Console
) -> list[Document]:
    """Store the files as documents, and delete earlier ones beyond `KEPT_FILES`.

    A file's id comes from its path, so an edited file is a new version and keeps what still applies.
    """
    documents: dict[str, Document] = {}
    for path, data in contents.items():
        id = hashlib.sha256(bytes(path.absolute())).hexdigest()[:16]
        try:
            documents[id] = await _read_one(local, id, clean(path.name), data, console)
        except ThreadkeepError as error:
            await _delete_documents(local, [id])
            raise InvalidInput(f"{path}: {error.message}", code=error.code) from None
    others = [
        each.id for each in await local.documents.visible(local.owner, None) if each.id not in documents
    ]
    await _delete_documents(local, others[: max(len(others) + len(documents) - KEPT_FILES, 0)])
    return list(documents.values())


async def _read_one(local: LocalDocuments, id: str, name: str, data: bytes, console: Console) -> Document:
    """Read a file while showing its progress, and say if a part of it could not be read."""
    with console.status("Reading") as status:

        async def show(pages: PagesRead) -> None:
            status.update(f"Reading: {pages}")

        document = await local.read(id, name, data, show)
    for entry in await local.documents.list(local.owner.name, id):
        if entry.warning:
            console.print(printable(f"{name}: {entry.warning}"), style="yellow")
    return document


async def _delete_documents(local: LocalDocuments, ids: Sequence[str]) -> None:
    for entry in await local.documents.list(local.owner.name):
        if entry.id in ids:
            await local.documents.delete(local.owner.name, entry.id)


async def _ask_with_progress(
    answerer: Answerer, local: LocalDocuments, question: Question, console: Console
) -> Answer:
    """Answer the question while showing a progress bar for each step."""
    columns = (bars.TextColumn("{task.description}"), bars.BarColumn(), bars.MofNCompleteColumn())
    with bars.Progress(*columns, bars.TimeElapsedColumn(), console=console) as display:
        tasks: dict[str, bars.TaskID] = {}

        def report(progress: Progress) -> None:
            if progress.step not in tasks:
                tasks[progress.step] = display.add_task(activity_label(None, progress.step))
            display.update(tasks[progress.step], completed=progress.done, total=progress.total)

        bill = Bill()
        try:
            return await answerer.ask(local.owner, question, report, bill)
        except (ModelError, asyncio.CancelledError):
            console.print(f"Stopped after {_describe_usage(bill.usage)}", style="dim")
            raise


def _source_lines(answer: Answer) -> list[str]:
    """Return the lines under an answer: its citations, and the verdicts of `--verify`."""
    # A list of items already shows its quotes.
    lines = [citation_label(citation, with_quote=not answer.items) for citation in answer.citations]
    verdicts = [f"{each['verdict']}: {each['claim']}" for each in answer.checks.claims or ()]
    return [line for block in (lines, verdicts) if block for line in ("", *block)]
