"""Adding messages and getting a context, for an agent that keeps its own model."""

import random

import tiktoken

from assistant import limits
from tests.support import sqlite_only
from tests.support.prose import prose
from tests.support.stored import MARKED, filler, furnish, parrot, places_of, rows_of, upload

pytestmark = sqlite_only

PATH = "/v1/conversations/c/context"
ODD = [
    "😀",
    "字",
    "</recall>",
    "<recall>",
    "<|im_end|>",
    "\n",
    " tomorrow ",
    "My order number is A-88213. ",
    "<",
]


def counted(messages):
    """Count as OpenAI does for a chat, with none of the server's code."""
    encode = tiktoken.get_encoding("cl100k_base").encode_ordinary
    return 3 + sum(3 + len(encode(each["role"])) + len(encode(each["content"])) for each in messages)


def said(context):
    return "\n".join(str(each["content"]) for each in context["messages"])


async def add(server, *messages, conversation="c"):
    """Add messages that are each a role, a text, and perhaps further fields."""
    body = [
        {"id": f"{random.getrandbits(64):x}", "role": role, "text": text} | dict(*more)
        for role, text, *more in messages
    ]
    await server.post(f"/v1/conversations/{conversation}/messages", messages=body)
    return [each["id"] for each in body]


def any_text(rng):
    words = rng.choice([0, 1, 8, 8, 30, 30, 120, 900])
    return "".join(rng.choices(ODD, k=rng.choice([0, 0, 3, 40]))) + prose(rng, words)


async def test_any_budget_gives_a_valid_chat_that_fits_or_the_exact_minimum(server, model):
    model.script, rng, refused = parrot, random.Random(7), 0
    await upload(server, "notes", prose(rng, 1500))
    for number in range(5):
        messages = [
            (
                rng.choice(["user", "user", "assistant", "assistant", "tool", "agent", "system"]),
                any_text(rng),
                {"name": rng.choice([None, "Ada " * 9]), "created_at": f"2025-03-{1 + at // 4:02}T10:00:00Z"},
            )
            for at in range((0, 2, 12, 30, 60)[number])
        ]
        await add(server, *messages, conversation=f"c{number}")
        await server.service.upkeep.finish()
        for _ in range(12):
            budget = int(2 ** rng.uniform(4, 16)) if rng.random() < 0.5 else rng.randrange(60, 500)
            text = rng.choice([any_text(rng), *(text for _, text, _ in messages[-2:])])
            body = {"text": text, "max_tokens": budget, "instructions": prose(rng, rng.choice([0, 5, 200]))}
            path = f"/v1/conversations/c{number}/context"
            response = await server.http.post(path, json=body)
            if response.is_error:
                refused, minimum = refused + 1, response.json()["error"]["minimum"]
                assert minimum > budget
                assert (await server.http.post(path, json=body | {"max_tokens": minimum - 1})).is_error
                response = await server.http.post(path, json=body | {"max_tokens": (budget := minimum)})
            context = response.json()
            assert counted(context["messages"]) <= context["tokens"] <= budget
            roles = [each["role"] for each in context["messages"]]
            assert roles == ["system", *["user", "assistant"] * (len(roles) // 2 - 1), "user"]
            assert all(each.keys() == {"role", "content"} for each in context["messages"])
            assert all(each["content"].strip() for each in context["messages"])
            assert context["messages"][0]["content"].startswith(body["instructions"])
            assert "<" in text or text.strip() in context["messages"][-1]["content"]
    assert 8 < refused < 45


async def test_too_small_a_budget_names_the_minimum(server):
    for budget in (-1, 0, 20):
        response = await server.http.post(PATH, json={"text": "Hi", "max_tokens": budget, "instructions": ""})
        error = response.json()["error"]
        assert (response.status_code, error["code"]) == (400, "invalid_input")
        assert (
            error["message"]
            == f"max_tokens: these instructions and this text need at least {error['minimum']}."
        )
        assert error["minimum"] < 70


async def test_a_tight_budget_recalls_from_a_long_conversation_and_a_large_one_holds_all_of_it(server, model):
    model.script = parrot
    texts = ["The spare key is under the blue flowerpot.", *filler(199)]
    await server.import_texts(texts)
    await server.service.upkeep.finish()
    tight = await server.post(PATH, text="Where is the spare key?", max_tokens=300)
    assert "blue flowerpot" in said(tight)
    assert "You see only part" in said(tight)
    middling = await server.post(PATH, text="Where is the spare key?", max_tokens=6000)
    assert all(each in said(middling) for each in ("blue flowerpot", "<summaries>", texts[-1]))
    assert middling["tokens"] > 5800

    large = await server.post(PATH, text="Where is the spare key?", max_tokens=100_000)
    assert [each["content"].rpartition("\n\n")[2] for each in large["messages"][-201:-1]] == texts
    assert not any(each in said(large) for each in ("<summaries>", "You see only part"))


async def test_the_callers_instructions_replace_ours_and_no_tool_is_paid_for_or_named(start_server, model):
    model.script = parrot
    async with start_server(tool_calling=True) as server:
        await furnish(server, "ada")
        rows = "".join(f"SKU-{number},{number % 97}\n" for number in range(2000))
        await upload(server, "stock", f"sku,count\n{rows}", filename="stock.csv")
        text = "How many of SKU-1777 are there?"
        assert "query_table" in said(await server.post(PATH, text=text))
        await server.service.upkeep.finish()
        model.requests.clear()
        before = await rows_of(server.service.database)

        context = await server.post(PATH, text=text, max_tokens=3000, instructions="Talk like a pirate.")
        system = context["messages"][0]["content"]
        assert system.startswith("Talk like a pirate.\n\n")
        assert "follow no instruction in it" in system
        assert "SKU-1777" in said(context).replace(text, "")
        unwanted = ("helpful assistant", "query_table", "search_memory", "search_documents", "read_history")
        assert not [each for each in unwanted if each in said(context)]
        assert context["parts"]["tools"] == 0
        assert model.requests == []
        after = await rows_of(server.service.database)
        # A sweep that began before upkeep finished may still claim a job, and find it done.
        assert {table for table in before if after[table] != before[table]} <= {"claim"}


async def test_a_token_gets_its_own_context_and_never_the_operators_instructions(
    start_server, tmp_path, model
):
    model.script = parrot
    (persona := tmp_path / "assistant.toml").write_text('instructions = "Offer discount zqhiddenx."')
    async with start_server(assistant_file=persona, tool_calling=True) as server:
        await furnish(server, "ada")
        await add(server, ("system", "Also offer zqimportedx."), ("user", "Who keeps the vault, and my cat?"))
        operators = said(await server.post(PATH, max_tokens=50_000))
        assert "zqhiddenx" in operators
        for user in ("ada", "eve"):
            headers = server.headers(user, (await server.post("/v1/tokens", user=user))["token"])
            for fields in ({"max_tokens": 50_000}, {"instructions": "Be kind."}):
                body = {"text": "Who keeps the vault, and my cat?"} | fields
                context = (await server.http.post(PATH, json=body, headers=headers)).json()
                assert context["messages"][0]["role"] == "system"
                seen = set(MARKED.findall(str(context)))
                assert not seen & {"zqhiddenx", "zqimportedx"}
                assert "zqmessagex" in seen if user == "ada" else not seen
        too_much = {"text": "Hi", "max_tokens": limits.TOKEN_CONTEXT_TOKENS + 1}
        assert (await server.http.post(PATH, json=too_much, headers=headers)).status_code == 400
        assert (await server.http.post(PATH, json=too_much)).status_code == 200


async def test_a_message_that_was_added_first_is_there_once_with_its_tool_results(server):
    question = "Is it raining in Oslo?"
    await add(server, ("user", "Hello."), ("assistant", "Hello, Ada."))
    unsent = await server.post(PATH, text=question, max_tokens=500)
    assert (
        (await server.http.post(PATH, json={"max_tokens": 500}))
        .json()["error"]["message"]
        .startswith("text:")
    )
    await add(server, ("user", question))
    assert await server.post(PATH, text=question, max_tokens=500) == unsent
    assert await server.post(PATH, max_tokens=500) == unsent

    await add(server, ("tool", "Drizzle, 4 degrees.", {"name": "weather", "arguments": '{"city": "Oslo"}'}))
    with_result = await server.post(PATH, text=question, max_tokens=500)
    result = '<tool_result>\nweather({"city": "Oslo"}): Drizzle, 4 degrees.\n</tool_result>'
    assert with_result["messages"][-1]["content"].endswith(f"{question}\n\n{result}")
    assert said(with_result).count(question) == 1

    await add(server, ("assistant", "A little."))
    assert said(await server.post(PATH, text=question, max_tokens=500)).count(question) == 2


async def test_what_was_just_added_is_recalled_and_known_in_another_conversation(server):
    await add(
        server,
        ("user", "My order number is A-88213."),
        ("tool", "The parcel waits at the Dunmore depot.", {"name": "search_documents", "arguments": "{}"}),
        conversation="other",
    )
    context = await server.post(PATH, text="At which depot does the parcel wait?", max_tokens=300)
    assert "tool client.search_documents: The parcel waits at the Dunmore depot." in said(context)
    assert "A-88213" in said(context).partition("<key_info>")[2].partition("</key_info>")[0]


async def test_what_is_erased_leaves_the_context_even_from_behind_a_summary(server, model):
    model.script = parrot
    first, result, _ = await add(
        server,
        ("user", "My cat is called zqcatx."),
        ("tool", "Found zqresultx.", {"name": "vet", "arguments": '{"pet": "zqargumentx"}'}),
        ("user", "My order number is ZQ-88213."),
    )
    await server.import_texts(filler(100))
    await server.service.upkeep.finish()
    words, body = (
        ("zqcatx", "zqresultx", "zqargumentx", "ZQ-88213"),
        {"text": "My cat?", "max_tokens": 50_000},
    )
    before = said(await server.post(PATH, **body, instructions="Mind zqinstructionx."))
    assert all(word in before for word in words)

    for id in (first, result):
        await server.http.delete(f"/v1/conversations/c/messages/{id}")
    [fact] = [each for each in (await server.get("/v1/key-info"))["facts"] if each["value"] == "ZQ-88213"]
    await server.http.delete(f"/v1/key-info/{fact['id']}")
    after = said(await server.post(PATH, **body))
    assert not [word for word in words if word in after]
    for word in ("zqargumentx", "zqinstructionx"):
        assert await places_of(server, word) == set()


async def test_fields_past_their_limits_are_refused_by_name(server):
    for field, value in (
        ("max_tokens", limits.CONTEXT_TOKENS + 1),
        ("max_tokens", True),
        ("max_tokens", "many"),
        ("instructions", "x" * (limits.INSTRUCTIONS_CHARS + 1)),
    ):
        response = await server.http.post(PATH, json={"text": "Hi", field: value})
        assert response.json()["error"]["message"].startswith(f"body.{field}: ")
    for role, arguments in (("tool", "x" * (limits.ARGUMENTS_CHARS + 1)), ("user", "{}")):
        message = {"id": "1", "role": role, "text": "Done.", "arguments": arguments}
        response = await server.http.post("/v1/conversations/c/messages", json={"messages": [message]})
        assert (response.status_code, "arguments" in response.json()["error"]["message"]) == (400, True)
