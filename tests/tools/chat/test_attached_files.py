"""What a prompt says of the user's files, through a real server."""

import random
from dataclasses import replace

from assistant.access.metering import MeteredModel
from tests.support import sqlite_only
from tests.support.prose import prose

pytestmark = sqlite_only
LEASE = "The rent is 900 a month. The term is ten years. Pets are forbidden. The deposit is never returned."


async def upload(server, name, text, **place):
    return await server.http.put(f"/v1/documents/{name}", params={"wait": True, **place}, content=text)


async def files_in_prompt(server, conversation="c", text="should i sign?"):
    context = await server.post(f"/v1/conversations/{conversation}/context", text=text)
    blocks = [each["content"] for each in context["messages"][1:] if "<files>" in each["content"]]
    return blocks[0].partition("</files>")[0] if blocks else ""


async def test_a_small_file_is_shown_whole_in_the_part_of_the_prompt_that_stays(server):
    await upload(server, "lease.txt", LEASE, conversation="c")
    for text in ("should i sign?", "what is the rent?", "thanks"):
        await server.say(text)

    first, *later = [each["messages"] for each in server.model.requests]
    assert f"- lease.txt (98 characters). Its whole text:\n[1] {LEASE}" in first[1]["content"]
    assert all(each[:3] == first[:3] and str(each).count("Pets are forbidden") == 1 for each in later)
    assert await files_in_prompt(server, "another") == ""


async def test_a_whole_file_is_a_source_only_of_the_replies_that_draw_on_it(server):
    await upload(server, "lease.txt", LEASE, conversation="c")
    server.model.script = lambda body: "No: the deposit is never returned."
    [source] = (await server.say("should i sign?"))["sources"]
    assert (source["filename"], source["quote"]) == ("lease.txt", "The deposit is never returned.")

    server.model.script = lambda body: "It is 900."
    done = await server.say("450+450?")
    assert done["sources"] == []
    assert "unsupported" not in done["message"]


async def test_a_large_file_is_named_with_its_outline(start_server, chapters):
    async with start_server(context_tokens=3000) as server:
        await upload(server, "book.md", chapters("", "", "", "", words=800))
        await upload(server, "lease.txt", LEASE)

        lines = (await files_in_prompt(server)).splitlines()

    assert lines[2].startswith("- book.md (")
    assert lines[3] == "Outline: 1. Chapter; 2. Chapter; 3. Chapter; 4. Chapter"
    assert lines[5] == f"[1] {LEASE}"


async def test_any_number_of_files_keeps_within_the_budget(start_server):
    rng = random.Random(0)
    async with start_server(context_tokens=1200) as server:
        for number in range(6):
            text = "".join(f"# Part {at}\n\n{prose(rng, 30)}\n\n" for at in range(rng.choice([1, 3, 40])))
            await upload(server, f"{'long-name-' * rng.randrange(8)}{number}.md", text)
            context = await server.post("/v1/conversations/c/context", text=prose(rng, 20))
            assert f"{number}.md" in context["messages"][1]["content"]
            assert context["parts"]["files"] <= 1200 * 0.35
            assert context["tokens"] <= 1200


async def test_a_look_up_over_many_equal_matches_says_that_it_is_a_sample(server):
    lines = [f"Pump {number} leaked on day {number % 28 + 1}." for number in range(3000)]
    await upload(server, "pumps.txt", "\n".join([*lines, "The boiler exploded in March."]))
    server.model.script = lambda body: "A pump leaked on day 3 [1]."

    many = await server.post("/v1/documents/pumps.txt/ask", question="Did a pump leak?", strategy="find")
    one = await server.post(
        "/v1/documents/pumps.txt/ask", question="Did the boiler explode?", strategy="find"
    )
    done = await server.say("Did a pump leak?")

    assert (many["complete"], one["complete"]) == (False, True)
    assert ["rests on a sample" in each["answer"] for each in (many, one)] == [True, False]
    assert "only a sample" in server.model.requests[-1]["messages"][-1]["content"]
    assert "rests on a sample" in done["message"]["text"]


async def test_a_small_model_gets_a_hint_for_a_review_and_no_tools(server, monkeypatch):
    await upload(server, "lease.txt", LEASE, conversation="c")

    async def has_hint(text):
        context = await server.post("/v1/conversations/c/context", text=text)
        return "what the attached file says" in context["messages"][-1]["content"]

    assert not await has_hint("Is this lease fair?")
    monkeypatch.setattr(MeteredModel, "info", replace(server.service.assistant.model.info, is_small=True))
    assert [await has_hint(text) for text in ("Is this lease fair?", "what is 2+2?")] == [True, False]
    await server.say("Is this lease fair?")
    assert "tools" not in server.model.requests[-1]
