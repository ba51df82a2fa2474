"""Choosing the strategy for a routed question, and planning its run."""

from dataclasses import replace
from functools import partial
from typing import assert_never

from memory.errors import InvalidInput, TooLarge
from tools.answers.run import Plan, Run, UncheckedAnswer
from tools.answers.strategies import (
    compare,
    decompose,
    find,
    map_reduce,
    map_rerank,
    query,
    refine,
    stuff,
    summarize,
)
from tools.routing.router import route_for
from tools.routing.routes import COUNTED_INTENTS, Strategy


async def query_or_read(run: Run) -> tuple[Run, Plan[UncheckedAnswer]]:
    """Plan a query over the tables if one may answer, with reading the text as its fallback."""
    if not await query.is_worth_trying(run):
        return await choose_strategy(run)
    querying = replace(run, route=replace(run.route, strategy="query"))
    return querying, await query.plan(querying, otherwise=partial(choose_strategy, run))


async def choose_strategy(run: Run) -> tuple[Run, Plan[UncheckedAnswer]]:
    """Adjust the router's strategy to the text's length and the search results, and plan the run."""

    def using(strategy: Strategy) -> Run:
        return replace(run, route=replace(run.route, strategy=strategy))

    if compare.is_asked_for(run) and (comparison := await compare.plan(using("compare"))):
        return using("compare"), comparison
    if run.route.intent == "changes":
        run = using("find" if run.single_scope else "decompose")
    needs_code = run.route.intent in COUNTED_INTENTS or run.route.intent == "compound"
    if not needs_code and (whole := await stuff.plan(using("stuff"))):
        return using("stuff"), whole
    if run.route.intent == "topic" and run.cheap.info.is_small:
        run = using("find")  # Search picks passages better than such a model does.
    elif (
        run.route.strategy == "find" and not run.scopes[0].is_section and not await find.has_clear_match(run)
    ):
        run = using("map_rerank")
    return run, await plan_strategy(run)


async def _without_comparing(part: Run) -> tuple[Run, Plan[UncheckedAnswer]]:
    """Plan a part of a question about unrelated files. It is not about the versions of either."""
    is_about_changes = part.route.intent == "changes"
    return await query_or_read(replace(part, route=route_for("look_up")) if is_about_changes else part)


async def plan_strategy(run: Run) -> Plan[UncheckedAnswer]:
    """Plan the strategy that the run's route names."""
    match run.route.strategy:
        case "stuff":
            if plan := await stuff.plan(run):
                return plan
            raise TooLarge(
                f"The text does not fit one request of {run.main.info.budget} tokens, which `stuff` needs. "
                "Name another strategy, or none."
            )
        case "find":
            return await find.plan(run)
        case "map_rerank":
            return await map_rerank.plan(run)
        case "map_reduce":
            return await map_reduce.plan(run)
        case "refine":
            return await refine.plan(run)
        case "summarize":
            return await summarize.plan(run)
        case "decompose":
            return await decompose.plan(
                run, _without_comparing if run.route.intent == "changes" else query_or_read
            )
        case "compare":
            if plan := await compare.plan(run, even_if_unrelated=True):
                return plan
            raise InvalidInput("`compare` needs two documents, or one that has an earlier version.")
        case "query":
            return await query.plan(run)
        case unknown:
            assert_never(unknown)
