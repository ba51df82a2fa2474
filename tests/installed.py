"""Checks an installation outside the checkout: `python -m tests.installed VENV SOURCE`."""

import asyncio
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.model_server import DEFAULT_REPLY, ModelServer
from tests.support.scans import printed, saved
from tests.support.server import ServerProcess

_PROVIDERS = (
    "from importlib.metadata import packages_distributions as all;"
    "print(*{name for package in ('assistant', 'memory', 'tools') for name in all()[package]})"
)


async def check(venv, source, folder):
    # pip overwrites a package of the same name without a word.
    providers = subprocess.check_output([venv / "bin/python", "-c", _PROVIDERS], cwd=folder, text=True)
    assert providers.split() == ["threadkeep"], providers
    async with ModelServer() as model:
        server = ServerProcess(folder / "data", model)
        server.command, server.folder = [venv / "bin/threadkeep", "serve"], folder
        async with server:
            assert (await server.say("Hello"))["message"]["text"] == DEFAULT_REPLY
            upload = await server.http.put(
                "/v1/documents/d?filename=d.md&wait=true", content="# Title\n\nText."
            )
            upload.raise_for_status()
            assets = re.findall(r'(?:src|href)="(?!data:|#)([^"]+)"', (await server.http.get("/")).text)
            assert assets
            for asset in assets:
                (await server.http.get(asset)).raise_for_status()
            await check_adding_ocr(server, venv, source)
    print(f"{venv} serves a chat, an upload and the page, and OCR can be added to it.")


async def check_adding_ocr(server, venv, source):
    """Run the command that the refusal of a scan names, and upload the scan again."""
    url, scan = "/v1/documents/s?filename=s.pdf&wait=true", saved("PDF", printed("The rent is due."))
    refusal = (await server.http.put(url, content=scan)).json()["error"]
    assert refusal["code"] == "scanned_document", refusal
    active = os.environ | {"PATH": f"{venv}/bin:{os.environ['PATH']}", "PIP_QUIET": "1"}
    subprocess.run(refusal["message"].rpartition(": ")[2], shell=True, check=True, cwd=source, env=active)
    (await server.http.put(url, content=scan)).raise_for_status()
    assert "The rent is due." in (await server.http.get("/v1/documents/s/text")).text


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(check(Path(sys.argv[1]).absolute(), Path(sys.argv[2]), Path(folder)))
