"""The engine's process, running the real SmolLM2-135M."""

import asyncio
import json
import signal
from contextlib import aclosing

import httpx
import pytest

from assistant.models.embedded import loading, weights
from assistant.models.embedded.engine import Engine, EngineJob
from assistant.models.faults import Fault
from memory.errors import ModelError

SECRET = "The code word is marzipan."


@pytest.fixture(scope="module")
def model():
    return loading.as_gguf(weights.fetch("HuggingFaceTB/SmolLM2-135M-Instruct"), print)


@pytest.fixture
async def engine(model, tmp_path):
    (link := tmp_path / "model.gguf").symlink_to(model)
    engine = Engine(link, 512)
    yield engine
    await engine.stop()


def job(engine, text=SECRET, owner="ada", **body):
    body = {"messages": [{"role": "user", "content": text}], "max_tokens": 1} | body
    return EngineJob(body, owner, True, engine.erasures)


async def usage_of(arrivals):
    async with asyncio.timeout(90):
        return [chunk["usage"] async for chunks in arrivals for chunk in chunks if "usage" in chunk][-1]


async def cached(engine, *arguments, **options):
    usage = await usage_of(engine.generate(job(engine, *arguments, **options)))
    return usage["prompt_tokens_details"]["cached_tokens"]


async def test_a_cached_prompt_serves_only_its_owner_and_ends_with_an_erasure(engine):
    await engine.start()
    process = engine._worker._process
    await engine.drop_cache()
    assert process.returncode is None  # It has read nothing yet.

    owners = ["ada", "ada", "bob", "ada", "eve", "bob", "bob"]
    assert [await cached(engine, owner=owner) > 0 for owner in owners] == [0, 1, 0, 1, 0, 0, 1]

    await engine.drop_cache()
    assert process.returncode is not None
    assert await cached(engine, owner="bob") == 0


async def test_what_was_asked_before_an_erasure_finishes_and_leaves_nothing(engine):
    running = engine.generate(job(engine, max_tokens=20, ignore_eos=True))
    await anext(running)
    queued, first = job(engine), engine._worker._process

    await engine.drop_cache()
    waiting = asyncio.create_task(usage_of(engine.generate(queued)))

    assert (await usage_of(running))["completion_tokens"] == 20
    assert first.returncode is not None
    assert (await waiting)["prompt_tokens_details"]["cached_tokens"] == 0
    assert engine._worker._process is not first
    assert engine._worker.has_ended


async def test_a_death_and_a_failed_reload_are_faults_worth_another_try(engine, model, tmp_path):
    cut = engine.generate(job(engine, max_tokens=400, ignore_eos=True))
    await anext(cut)
    (link := tmp_path / "model.gguf").unlink()
    engine._worker._process.kill()
    await engine._worker._process.wait()
    for reply, cause in (
        (cut, "broke off its reply"),
        (engine.generate(job(engine)), "could not be loaded again"),
    ):
        with pytest.raises(Fault) as fault:
            await usage_of(reply)
        assert (fault.value.cause, fault.value.transient) == (cause, True)
    link.symlink_to(model)
    assert await cached(engine) == 0


async def test_the_process_needs_a_key_outlives_ctrl_c_and_ends_with_its_server(engine):
    await engine.start()
    process, url = engine._worker._process, engine._worker._url
    async with httpx.AsyncClient(trust_env=False) as stranger:
        assert (await stranger.post(str(url), json=job(engine).body)).status_code == 401
        assert (await stranger.get(str(url.with_path("/slots")))).status_code == 401
    assert url.host == "127.0.0.1"

    process.send_signal(signal.SIGINT)
    await cached(engine)
    assert engine._worker._process is process

    async with aclosing(engine.generate(job(engine, max_tokens=400, ignore_eos=True))) as running:
        await anext(running)
        process.stdin.close()
        async with asyncio.timeout(90):
            await process.wait()


async def test_calls_are_recognised_though_the_template_cannot_show_one(tmp_path, monkeypatch):
    folder = tmp_path / "model"
    folder.mkdir()
    for file in weights.fetch("HuggingFaceTB/SmolLM2-135M-Instruct").iterdir():
        (folder / file.name).symlink_to(file)
    (folder / "chat_template.jinja").write_text(
        "{% if tools %}Call these in <tool_call> tags: {{ tools | tojson }}{% endif %}"
        "{% for each in messages %}<|im_start|>{{ each.role }}\n{{ each.content }}<|im_end|>\n{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
    )
    monkeypatch.setenv("HF_ASSETS_CACHE", str(tmp_path))
    parameters = {"type": "object", "properties": {"side": {"enum": ["left"]}}, "required": ["side"]}
    tools = [{"type": "function", "function": {"name": "turn", "parameters": parameters}}]
    engine = Engine(folder, 512)
    try:
        assert (await engine.start()).calls_tools
        # So small a model makes a call only by copying earlier ones.
        call = {"id": "1", "type": "function", "function": {"name": "turn", "arguments": '{"side": "left"}'}}
        order = {"role": "user", "content": "Turn left."}
        messages = [order, {"role": "assistant", "content": "", "tool_calls": [call]}] * 3 + [order]
        asked = job(engine, messages=messages, tools=tools, max_tokens=40, temperature=0)
        deltas = [
            choice.get("delta", {})
            async for chunks in engine.generate(asked)
            for each in chunks
            for choice in each["choices"]
        ]
    finally:
        await engine.stop()

    calls = [call["function"] for delta in deltas for call in delta.get("tool_calls", ())]
    assert calls[0]["name"] == "turn"
    assert json.loads("".join(call.get("arguments", "") for call in calls)) == {"side": "left"}


@pytest.mark.parametrize(("length", "cause"), [(1000, "it is damaged"), (5_000_000, "[Ff]ailed")])
async def test_a_damaged_file_is_refused_at_the_start(model, tmp_path, length, cause):
    with model.open("rb") as whole:
        (cut := tmp_path / "cut.gguf").write_bytes(whole.read(length))

    with pytest.raises(ModelError, match=f"cut.gguf cannot be loaded: {cause}"):
        await Engine(cut, 512).start()


async def test_a_missing_system_library_is_named(engine, tmp_path, monkeypatch):
    (tmp_path / "xllamacpp.py").write_text("raise ImportError('libgomp.so.1: cannot open it')")
    monkeypatch.syspath_prepend(tmp_path)

    with pytest.raises(ModelError, match="cannot be loaded: libgomp"):
        await engine.start()
