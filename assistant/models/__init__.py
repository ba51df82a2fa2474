"""Language models: any provider through litellm, and one that runs on this machine."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from assistant.models.backend import Backend
from assistant.models.hosted.litellm_import import load_litellm
from assistant.models.reliable import ReliableModel
from assistant.models.settings import EMBEDDED, ModelSettings
from assistant.models.thinking_room import ThinkingHabits
from memory.llm.model import Model

__all__ = ["ModelSettings", "Models", "open_models"]


@dataclass(frozen=True, slots=True)
class Models:
    """The model that replies, the one for background work, and the back ends beneath both."""

    main: Model
    cheap: Model
    backends: Sequence[Backend] = ()

    async def drop_caches(self) -> None:
        """Forget the prompts that an embedded model has kept."""
        for backend in self.backends:
            await backend.drop_cache()


@asynccontextmanager
async def open_models(settings: ModelSettings) -> AsyncIterator[Models]:
    """Load each named model once. Only local model servers are contacted at this point."""
    async with AsyncExitStack() as stack:
        backends: dict[str, Backend] = {}
        for name in (settings.model, settings.cheap_model, settings.fallback_model):
            if name and name not in backends:
                backends[name] = await _open_backend(name, settings, stack)

        habits: dict[str, ThinkingHabits] = {}

        def with_fallback(name: str) -> Model:
            fallback = settings.fallback_model
            spare = backends[fallback] if fallback and fallback != name else None
            return ReliableModel(backends[name], spare, habits)

        main, cheap = with_fallback(settings.model), with_fallback(settings.cheap_model or settings.model)
        yield Models(main, cheap, list(backends.values()))


async def _open_backend(name: str, settings: ModelSettings, stack: AsyncExitStack) -> Backend:
    # litellm alone takes seconds and hundreds of megabytes, so only the kind in use is imported.
    if name.startswith(EMBEDDED):
        from assistant.models.embedded.backend import open_embedded

        return await stack.enter_async_context(open_embedded(name, settings))

    await asyncio.to_thread(load_litellm)
    from assistant.models.hosted.backend import open_hosted

    return await stack.enter_async_context(open_hosted(name, settings))
