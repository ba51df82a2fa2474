"""The commands `threadkeep ask` and `threadkeep summarize`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, BadParameter, Context, Option

from assistant.cli import options
from tools.readers.formats import FORMAT_NAMES
from tools.routing.routes import Strategy

SectionOption = Annotated[str | None, Option(help="Keep to one section, by its number or title.")]
MaxCost = Annotated[
    float | None, Option(min=0, help="Ask first above this many US dollars.", show_default="0.5")
]
Yes = Annotated[bool, Option("--yes", "-y", help="Run whatever the estimate is.")]
Verify = Annotated[bool, Option("--verify", help="Have the model judge each claim of the answer too.")]
AsJson = Annotated[bool, Option("--json", help="Print the whole result as JSON.")]
Keep = Annotated[
    bool, Option(help="Keep the text and what was read of it in the data folder, for the next question.")
]


def ask(
    context: Context,
    files: Annotated[list[Path], Argument(metavar="FILE...", help=f"{FORMAT_NAMES}.")],
    question: Annotated[str, Argument(metavar="QUESTION")],
    strategy: Annotated[Strategy | None, Option(show_default="chosen from the question")] = None,
    read_all: Annotated[bool, Option("--read-all", help="Read everything, not what search picks.")] = False,
    section: SectionOption = None,
    max_cost: MaxCost = None,
    yes: Yes = False,
    verify: Verify = False,
    as_json: AsJson = False,
    keep: Keep = True,
    data_dir: options.DataDir = None,
    model: options.ModelName = None,
    cheap_model: options.CheapModelName = None,
    base_model: options.BaseModelName = None,
    api_base: options.ApiBase = None,
    context_tokens: options.ContextTokens = None,
) -> None:
    """Answer a question about files, with citations. Needs no server."""
    if os.path.isfile(question):  # noqa: PTH113 - `Path` raises on a long question
        raise BadParameter("the last argument must be the question, and this is a file.")
    from assistant.cli.local_question import LocalQuestion, run
    from tools.answers.answerer import Question

    asked = Question(question, [], strategy, section=section, read_all=read_all, verify=verify)
    run(LocalQuestion(files, asked, yes, as_json, keep), context.params)


def summarize(
    context: Context,
    file: Annotated[Path, Argument(metavar="FILE", help=f"{FORMAT_NAMES}.")],
    section: SectionOption = None,
    max_cost: MaxCost = None,
    yes: Yes = False,
    verify: Verify = False,
    as_json: AsJson = False,
    keep: Keep = True,
    data_dir: options.DataDir = None,
    model: options.ModelName = None,
    cheap_model: options.CheapModelName = None,
    base_model: options.BaseModelName = None,
    api_base: options.ApiBase = None,
    context_tokens: options.ContextTokens = None,
) -> None:
    """Summarise a file, or one section of it. Needs no server."""
    from assistant.cli.local_question import LocalQuestion, run
    from tools.answers.answerer import SUMMARY_REQUEST, Question

    asked = Question(SUMMARY_REQUEST, [], intent="summary", section=section, verify=verify)
    run(LocalQuestion([file], asked, yes, as_json, keep), context.params)
