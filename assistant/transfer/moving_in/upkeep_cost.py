"""Estimates what the server will spend on summarising imported messages and finding their key info."""

import asyncio
from collections.abc import AsyncIterable, Sequence

from assistant.models.absent import AbsentModel
from assistant.models.hosted.litellm_import import load_litellm
from assistant.models.settings import EMBEDDED, ModelSettings
from assistant.transfer.moving_in.importer import Addition
from memory.llm.budget import Budget
from memory.llm.model import Model
from memory.llm.tokens import count_tokens
from memory.summaries.forecast import Forecast
from tools.answers.estimates import Estimate


async def estimate_upkeep(settings: ModelSettings, batches: AsyncIterable[Sequence[Addition]]) -> Estimate:
    """Return the calls, tokens and cost of reading the additions. No model is called."""
    main = cheap = await asyncio.to_thread(_described, settings.model, settings)
    if settings.cheap_model:
        cheap = await asyncio.to_thread(_described, settings.cheap_model, settings)
    forecast = Forecast(cheap, Budget(main.info.budget))

    def cost_of(sizes: Sequence[int]) -> Estimate:
        return sum((Estimate.of(cheap, *call) for call in forecast.calls(sizes)), Estimate())

    total, current, sizes = Estimate(), None, list[int]()
    async for batch in batches:
        for addition in batch:
            if (conversation := (addition.owner, addition.conversation.id)) != current:
                total, current, sizes = total + cost_of(sizes), conversation, []
            sizes += (count_tokens(message.text) for message in addition.messages)
    return total + cost_of(sizes)


def _described(name: str, settings: ModelSettings) -> Model:
    """Return a model's limits and prices. An embedded one would have to be downloaded, so it is assumed."""
    if name.startswith(EMBEDDED):
        return AbsentModel()
    load_litellm()
    from assistant.models.hosted.provider import resolve

    return AbsentModel(resolve(name, settings).info)
