"""The API reference at /docs: its examples work as they are printed, and its fields are those sent."""

import asyncio
import json
import os
import shutil

import jsonschema
from playwright.async_api import expect
from sqlmodel import select

from assistant.access.owners import new_visitor
from assistant.oversight.unanswered import LibraryQuestion
from memory.store.tables import Message
from tests.support import require, sqlite_only
from tests.support.browser import token_for
from tests.support.files import PdfPage, pdf
from tests.support.pictures import picture
from tests.support.server import KEY

pytest_plugins = ["tests.support.browser"]

USER = "USER"


async def opened(page, server):
    """Open every route of the reference. Return the specification, and its operations in the page's order."""
    specification = await server.get("/openapi.json")
    await page.goto(f"{server.url}/docs")
    await expect(page.locator("details")).to_have_count(sum(map(len, specification["paths"].values())))
    await page.locator("details").evaluate_all("all => all.forEach((each) => (each.open = true))")
    await expect(page.locator("pre")).to_have_count(await page.locator("details").count())
    methods = await page.locator("summary [data-method]").all_text_contents()
    routes = await page.locator("summary code").all_text_contents()
    return specification, list(zip(methods, routes, strict=True))


def success_of(specification, method, route):
    """Return the status of an operation's success, and the schema of its body if that is JSON."""
    status, response = next(iter(specification["paths"][route][method.lower()]["responses"].items()))
    return int(status), response.get("content", {}).get("application/json", {}).get("schema")


def closed(schema):
    """Return a schema whose objects refuse the fields that they do not describe."""
    if isinstance(schema, list):
        return list(map(closed, schema))
    if not isinstance(schema, dict):
        return schema
    strict = {"additionalProperties": False} if "properties" in schema else {}
    return strict | {key: closed(value) for key, value in schema.items()}


async def create_what_the_examples_name(server):
    """Store a document with an earlier version, an article and a turn, with placeholders for their ids."""
    for folder, rent in [("documents", 900), ("documents", 950), ("library", 900)]:
        path = f"/v1/{folder}/DOCUMENT?filename=lease.pdf&wait=true"
        (await server.http.put(path, content=lease(rent), headers=server.headers(USER))).raise_for_status()
    await server.say("What is the rent in my lease?", "CONVERSATION", owner=USER)
    reply = {"id": "ID", "role": "assistant", "text": "It is 950 euros."}
    await server.post("/v1/conversations/CONVERSATION/messages", USER, messages=[reply])


def leave_unanswered(session):
    said = session.exec(select(Message).where(Message.id == "ID")).one()
    question = LibraryQuestion(owner_pk=said.owner_pk, question_pk=said.pk, reply_pk=said.pk, state="open")
    session.add(question)
    session.flush()
    return question.pk


async def with_chosen_ids(server, command):
    """Fill in the placeholders that cannot stand as they are."""
    if "/FACT" in command:
        fact = await server.post("/v1/key-info", USER, key="city", value="Lisbon")
        return command.replace("FACT", fact["id"])
    if "/RESPONSE" in command:
        return command.replace("RESPONSE", (await server.post("/v1/responses", USER, input="Hello"))["id"])
    if "/unanswered/1" in command:
        question = await server.service.database.write(leave_unanswered)
        return command.replace("/unanswered/1", f"/unanswered/{question}")
    if "/CONVERSATION/documents/" in command:  # Only a file of another conversation can come and go.
        upload = "/v1/documents/other?filename=other.txt&conversation=other&wait=true"
        await server.http.put(upload, content="A note.", headers=server.headers(USER))
        await server.http.post("/v1/conversations/CONVERSATION/documents/other", headers=server.headers(USER))
        return command.replace("DOCUMENT", "other")
    return command.replace("/MODEL", "/openai/test")


def lease(rent):
    return pdf(PdfPage().add(f"The rent is {rent} euros."))


def running_order(operation):
    """Put uploads first and deletions last, with a part before its whole."""
    method, route = operation
    return {"PUT": 0, "DELETE": 2}.get(method, 1), "/users/" in route, -len(route)


async def run_in_shell(command, folder, credentials):
    """Run a curl command, and return the status and the body that it got."""
    process = await asyncio.create_subprocess_shell(
        f"{command} --silent --output body --write-out '%{{http_code}}'",
        cwd=folder,
        env={"PATH": os.environ["PATH"]} | credentials,
        stdout=asyncio.subprocess.PIPE,
    )
    status, _ = await process.communicate()
    return int(status), (folder / "body").read_bytes()


@sqlite_only
async def test_every_route_says_what_it_answers(page, server):
    specification, operations = await opened(page, server)

    shown = await page.locator("details").all_text_contents()
    without_fields = []
    for operation, text in zip(operations, shown, strict=True):
        status, schema = success_of(specification, *operation)
        if (f"The response is {status}" if schema is None else f"Response {status}") not in text:
            without_fields.append(operation)
    assert without_fields == []

    listing = page.locator("details").nth(
        operations.index(("GET", "/v1/conversations/{conversation}/messages"))
    )
    await expect(listing.get_by_role("row", name="messages[].sources[].kind")).to_contain_text(
        '"document" or "message" or "fact"'
    )


@sqlite_only
async def test_every_example_succeeds_and_gets_the_described_fields(page, start_server, tmp_path):
    require(shutil.which("curl"), "curl")
    (folder := tmp_path / "shell").mkdir()
    async with start_server(handoff=True, visitors=True) as server:
        specification, operations = await opened(page, server)
        examples = dict(zip(operations, await page.locator("pre").all_text_contents(), strict=True))
        await create_what_the_examples_name(server)
        credentials = {
            "THREADKEEP_API_KEY": KEY,
            "TOKEN": token_for(server, USER),
            "VISITOR_TOKEN": token_for(server, new_visitor()),
        }
        components = closed(specification["components"])

        faults = {}
        for method, route in sorted(examples, key=running_order):
            (folder / "FILE").write_bytes(picture() if "pictures" in route else lease(990))
            command = await with_chosen_ids(server, examples[method, route])
            status, body = await run_in_shell(command, folder, credentials)
            expected, schema = success_of(specification, method, route)
            if status != expected:
                faults[method, route] = (status, body)
            elif schema is not None:
                validator = jsonschema.Draft202012Validator(closed(schema) | {"components": components})
                if errors := [error.message for error in validator.iter_errors(json.loads(body))]:
                    faults[method, route] = errors
        assert not faults, "\n".join(f"{operation}: {fault}" for operation, fault in faults.items())
