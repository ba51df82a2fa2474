"""The terminal chat's loop. Each line runs as a task of its own, which is what Ctrl-C cancels."""

import asyncio
import sys
from collections.abc import Coroutine, Iterator
from contextlib import suppress

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import NestedCompleter, PathCompleter
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.patch_stdout import patch_stdout
from rich.console import Console

from assistant.cli.dialogue import Dialogue
from assistant.cli.screen import Screen
from assistant.client import Client, ClientError
from memory.errors import InvalidInput


def run(client: Client, conversation: str | None, *, new: bool) -> bool:
    """Read and handle lines until the input ends or the user quits. Return False if a piped line failed.

    The lines after a failed one are not sent, as they may depend on it.
    """
    screen = Screen(Console(), Console(stderr=True))
    dialogue = Dialogue(client, screen, conversation)
    is_typed = sys.stdin.isatty()

    def attempt(step: Coroutine[None, None, None]) -> bool:
        try:
            runner.run(step)
        except (ClientError, InvalidInput) as error:
            screen.error(error.message)
            return False
        except KeyboardInterrupt:
            attempt(dialogue.stop())
            return False
        return True

    with asyncio.Runner() as runner:
        try:
            runner.run(dialogue.open(latest=not (new or conversation)))
            if is_typed:
                attempt(dialogue.recap())
            for line in _typed_lines(runner, dialogue) if is_typed else _piped_lines():
                if not attempt(dialogue.handle(line)) and not is_typed:
                    return False
                if dialogue.has_ended:
                    break
            return True
        finally:
            runner.run(client.aclose())


def _piped_lines() -> Iterator[str]:
    for number, line in enumerate(sys.stdin.buffer, 1):
        try:
            yield line.decode("utf-8-sig").rstrip("\r\n")
        except UnicodeDecodeError:
            raise InvalidInput(f"Line {number} of the input is not UTF-8.") from None


def _typed_lines(runner: asyncio.Runner, dialogue: Dialogue) -> Iterator[str]:
    """Yield what is typed at the prompt, and meanwhile show messages from the support desk."""
    keys = KeyBindings()
    keys.add("escape", "enter")(lambda event: event.current_buffer.newline())
    completions = dict.fromkeys(f"/{name}" for name in dialogue.commands)
    # The history stays in memory: a file of it would keep what the user has since had erased.
    session = PromptSession[str](
        "\n> ",
        key_bindings=keys,
        completer=NestedCompleter.from_nested_dict(completions | {"/attach": PathCompleter(expanduser=True)}),
        complete_while_typing=False,
        reserve_space_for_menu=2,
        interrupt_exception=_LineDropped,
    )

    async def watch() -> None:
        # The next message will report a server that has gone.
        with suppress(ClientError):
            await dialogue.watch()

    async def read() -> str:
        watching = asyncio.create_task(watch())
        try:
            with patch_stdout(raw=True):
                return await session.prompt_async()
        except _LineDropped:
            return ""
        finally:
            watching.cancel()

    with suppress(EOFError):
        while True:
            yield runner.run(read())


class _LineDropped(Exception):
    """Raised by Ctrl-C at the prompt, which discards the line."""
