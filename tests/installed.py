"""Checks an installation outside the checkout: `python -m tests.installed VENV`."""

import asyncio
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.model_server import DEFAULT_REPLY, ModelServer
from tests.support.server import ServerProcess

_PROVIDERS = (
    "from importlib.metadata import packages_distributions as all;"
    "print(*{name for package in ('assistant', 'memory', 'tools') for name in all()[package]})"
)


async def check(venv, folder):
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
    print(f"{venv} serves a chat, an upload and the page.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(check(Path(sys.argv[1]).absolute(), Path(folder)))
