"""The threadkeep command. Commands import what they need when they run, so that help is instant."""

import sys

from typer import Typer

from assistant.cli import ask, chat, library, mcp, operations, reread, serve, transfer
from assistant.cli.control_characters import printable
from memory.errors import ThreadkeepError

app = Typer(
    help="A chat assistant for very long conversations and documents.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.callback()(lambda: None)
app.command()(serve.serve)
app.command()(chat.chat)
app.command()(mcp.mcp)
app.command()(transfer.export)
app.command("import")(transfer.import_)
app.command()(ask.ask)
app.command()(ask.summarize)
app.command()(reread.reread)
app.command()(operations.doctor)
app.command()(operations.backup)
app.command()(operations.restore)
app.add_typer(operations.key, name="key")
app.add_typer(library.app, name="library")


def main() -> None:
    """Run the command line, and show an expected error as a message instead of a traceback."""
    try:
        app(prog_name="threadkeep")
    except ThreadkeepError as error:
        sys.exit(printable(f"Error: {error.message}"))
    except (PermissionError, FileExistsError, NotADirectoryError) as error:
        sys.exit(printable(f"Error: {error.filename}: {error.strerror}"))
