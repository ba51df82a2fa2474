"""The embedded model's scheduling and files, without the cost of running it."""

import asyncio
from contextlib import aclosing

import pytest

from assistant.models import loading, weights
from assistant.models.embedded import MAX_DEFERRALS, EmbeddedBackend
from assistant.models.reliable import ReliableModel
from memory.errors import ModelError
from memory.model import ModelInfo, ModelRequest, complete


class SteppedEngine:
    """Writes a word for each thing put in a prompt's queue, and ends the reply at None."""

    def __init__(self):
        self.begun = asyncio.Queue()
        self.words = {"reply": asyncio.Queue(), "upkeep": asyncio.Queue()}

    async def generate(self, messages, **options):
        prompt = messages[0]["content"]
        self.begun.put_nowait(prompt)
        while word := await self.words[prompt].get():
            yield {"choices": [{"delta": {"content": word}, "finish_reason": None}]}
        yield {"choices": [{"finish_reason": "stop"}]}


def asking(purpose):
    return ModelRequest([{"role": "user", "content": purpose}], purpose)


async def test_upkeep_gives_way_to_replies_but_not_for_ever():
    engine = SteppedEngine()
    model = ReliableModel(EmbeddedBackend(ModelInfo("stepped", 100, 10), engine, []))
    upkeep = asyncio.create_task(complete(model, asking("upkeep")))

    async with asyncio.timeout(60):
        for round_ in range(MAX_DEFERRALS + 1):
            assert await engine.begun.get() == "upkeep"
            engine.words["reply"].put_nowait("Hello")
            async with aclosing(model.stream(asking("reply"))) as reply:
                assert (await anext(reply), await engine.begun.get()) == ("Hello", "reply")
                engine.words["upkeep"].put_nowait(f"draft {round_}")
                await asyncio.sleep(0)
                assert engine.begun.empty()
        engine.words["upkeep"].put_nowait(None)

        assert (await upkeep).text == f"draft {MAX_DEFERRALS}"


class SlowReplies:
    """Each piece of background work takes a few steps of the loop, and a reply takes many."""

    async def generate(self, messages, **options):
        for _ in range(1000 if messages[0]["content"] == "reply" else 20):
            await asyncio.sleep(0)
        yield {"choices": [{"delta": {"content": "Done"}, "finish_reason": "stop"}]}


async def test_a_job_of_long_prompts_finishes_in_a_chat_without_pauses():
    model = ReliableModel(EmbeddedBackend(ModelInfo("slow", 2000, 10), SlowReplies(), []))

    async def job():
        for _ in range(3):
            await complete(model, ModelRequest([{"role": "user", "content": "word " * 1500}], "upkeep"))

    for _ in range(2):  # The second job starts by giving way again.
        upkeep = asyncio.create_task(job())
        for _ in range(MAX_DEFERRALS):
            await complete(model, asking("reply"))
        assert not upkeep.done()
        await complete(model, asking("reply"))
        assert upkeep.done()


def test_the_quantised_form_is_saved_once_and_only_when_whole(tmp_path, monkeypatch):
    folder = weights.fetch("HuggingFaceTB/SmolLM2-135M-Instruct")
    real_runner, quantised = loading.Runner, []

    def runner(which, **options):
        if "in_situ_quant" in options:
            quantised.append(which)
            if len(quantised) == 1:
                raise OSError("No space left on device")
        return real_runner(which, **options)

    monkeypatch.setattr(loading, "Runner", runner)
    monkeypatch.setattr(loading, "QUANTISE_ABOVE_BYTES", 0)
    monkeypatch.setattr(loading, "cached_assets_path", lambda *names: tmp_path)

    with pytest.raises(ModelError, match="No space left"):
        loading.load(folder, print)
    assert [loading.load(folder, print).max_sequence_length() for _ in range(2)] == [8192, 8192]
    assert len(quantised) == 2


def test_a_whole_model_in_the_cache_needs_no_hub(monkeypatch):
    folder = weights.fetch("HuggingFaceTB/SmolLM2-135M-Instruct")
    monkeypatch.setattr(weights, "_download", pytest.fail)

    assert weights.fetch("HuggingFaceTB/SmolLM2-135M-Instruct") == folder
