"""The command `threadkeep chat`."""

import getpass
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from assistant.cli import options
from memory.errors import InvalidInput, ThreadkeepError

if TYPE_CHECKING:
    from assistant.settings import Settings


def chat(
    url: Annotated[
        str | None, Option(envvar="THREADKEEP_URL", help="The server.", show_default="the local one")
    ] = None,
    user: Annotated[
        str | None, Option(envvar="THREADKEEP_USER", help="Whom to chat as.", show_default="your login name")
    ] = None,
    conversation: Annotated[
        str | None, Option(help="The conversation to go on with, or to start.", show_default="the last one")
    ] = None,
    new: Annotated[bool, Option("--new", help="Start a new conversation.")] = False,
    data_dir: options.DataDir = None,
) -> None:
    """Chat with a running server in the terminal.

    If input is piped in, each line is sent as a message. For a server other than the local one, set
    THREADKEEP_API_KEY.
    """
    from assistant.cli.terminal import run
    from assistant.client import LOCAL_ZONE, Client, ClientError
    from assistant.settings import load_settings

    if new and conversation:
        raise InvalidInput("Give --new or --conversation, not both.")
    address, key = find_server(load_settings(data_dir=data_dir), url)
    try:
        client = Client(address, key, user or getpass.getuser(), time_zone=LOCAL_ZONE)
        went_well = run(client, conversation, new=new)
    except ClientError as error:
        hint = ". Is `threadkeep serve` running?" if error.code == "unreachable" else ""
        raise ThreadkeepError(error.message + hint) from None
    raise Exit(0 if went_well else 1)


def find_server(settings: "Settings", url: str | None) -> tuple[str, str]:
    """Return the address of the server to chat with, and the key for it.

    The key in the data folder is sent only to the server that it belongs to.
    """
    from assistant.access.keys import KEY_FILE, Keys
    from assistant.settings import ADDRESS_FILE

    folder = settings.data_dir.expanduser()
    local = (folder / ADDRESS_FILE).read_text().strip() if (folder / ADDRESS_FILE).exists() else None
    if not (address := url.rstrip("/") if url else local):
        raise InvalidInput(f"No server has run in {folder}. Start `threadkeep serve`, or give --url.")
    is_local = address.replace("//localhost:", "//127.0.0.1:") == local or address == local
    if not settings.api_key and not (is_local and (folder / KEY_FILE).exists()):
        raise InvalidInput(f"Set THREADKEEP_API_KEY to the key of {address}.")
    return address, Keys(settings).current
