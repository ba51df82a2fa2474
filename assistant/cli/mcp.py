"""The command `threadkeep mcp`."""

import asyncio
import gc
import getpass
import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Context, Option

from assistant.cli import options
from assistant.cli.control_characters import printable
from memory.errors import InvalidInput, ThreadkeepError


def mcp(
    context: Context,
    user: Annotated[
        str | None, Option(envvar="THREADKEEP_USER", help="Whose memory.", show_default="your login name")
    ] = None,
    files: Annotated[
        Path | None,
        Option(exists=True, file_okay=False, help="A folder whose files the client may add as documents."),
    ] = None,
    data_dir: options.DataDir = None,
    database_url: options.DatabaseUrl = None,
    model: Annotated[
        str | None, Option(help="The model that summarises and reads long texts.", show_default="none")
    ] = None,
    cheap_model: options.CheapModelName = None,
    api_base: options.ApiBase = None,
    context_tokens: options.ContextTokens = None,
) -> None:
    """Serve memory and documents to an MCP client on standard input and output.

    It needs no server and no model, and may run beside a server on the same data.
    """
    gc.disable()  # Until memory is open. A client is waiting, and imports leave little to collect.
    from assistant.access.owners import valid_owner
    from assistant.mcp_server.stdio import serve_stdio
    from assistant.monitoring.logs import configure_logging
    from assistant.settings import load_settings

    owner = valid_owner(user or getpass.getuser(), "--user")
    settings = load_settings(**context.params | {"user": None, "files": None})
    if cheap_model and "model" not in settings.model_fields_set:
        raise InvalidInput("--cheap-model needs --model.")
    configure_logging()
    status = 0
    # Neither `asyncio.run` nor an ordinary exit would do: both wait for a download and for the next input.
    try:
        asyncio.new_event_loop().run_until_complete(serve_stdio(settings, owner, files))
    except (ThreadkeepError, OSError) as error:
        print(printable(f"Error: {error}"), file=sys.stderr, flush=True)
        status = 1
    os._exit(status)
