"""What the terminal chat does with a line: a message, or a slash command."""

import asyncio
import hashlib
import re
import secrets
import shlex
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from datetime import UTC, datetime
from os.path import expanduser
from pathlib import Path

from assistant.cli.screen import LiveReply, Screen
from assistant.client import Accepted, Client, ClientError, Delta, Json, Message, Reconnecting, ToolActivity
from memory.errors import InvalidInput
from memory.text import ellipsise

HELP = """\
/attach FILE           add a document to this conversation
/memory                list the key info
/remember KEY: VALUE   add to it; the key is optional
/forget NUMBER or KEY  erase a fact, and hide the turns that repeat it
/new                   start another conversation
/quit                  leave, as Ctrl-D does
Ctrl-C stops a reply. Alt-Enter starts a new line. Begin with // to send a slash."""
_WHAT_STAYS = (
    "The sentence that said it, and the messages that repeat it, are hidden from the assistant. They stay "
    "in your transcripts. It can still see your documents and other key info, and a mention in wholly "
    "different words may be missed."
)

# A path such as /etc/hosts is the start of a message.
_COMMAND = re.compile(r"/([a-z]+)(?:\s+|$)")
_RECAP_MESSAGES = 4
_NAME_CHARS = 150
_PROGRESS_SECONDS = 1


class Dialogue:
    """The state of a terminal chat, and the handlers of its messages and commands."""

    def __init__(self, client: Client, screen: Screen, conversation: str | None = None) -> None:
        self._client, self._screen = client, screen
        self.conversation = conversation or _new_id()
        self.is_replying = False
        self._left_to_a_person: set[str] = set()
        self._question: str | None = None
        self.has_ended = False
        self._last_seq = 0
        self._listed_facts: list[Json] = []
        self.commands: dict[str, Callable[[str], Awaitable[None]]] = {
            "attach": self._attach,
            "memory": self._memory,
            "remember": self._remember,
            "forget": self._forget,
            "new": self._new,
            "help": self._help,
            "quit": self._quit,
        }

    async def open(self, *, latest: bool) -> None:
        """Look up where the conversation ends or, with `latest`, switch to the most recent one.

        A wrong address or key therefore fails here, before anything has been typed.
        """
        for known in await self._client.conversations(1 if latest else 1000, write_titles=False):
            if latest or known["id"] == self.conversation:
                self.conversation, self._last_seq = known["id"], known["last_seq"]

    async def recap(self) -> None:
        """Show where the conversation stood, and the rest of a reply that is still being written."""
        self._screen.note(f"Conversation {self.conversation}. Type /help for commands.")
        if not self._last_seq:
            return
        after = max(self._last_seq - _RECAP_MESSAGES, 0)
        async for message in self._client.messages(self.conversation, after):
            if message.superseded:
                continue
            if message.role != "tool":
                self._screen.message(message)
            if message.role == "user" and message.status == "pending":
                await self._send(message.text, message.id)

    async def watch(self) -> None:
        """Show what a person at the desk does, and the reply to what they left open, until cancelled."""
        async with aclosing(self._client.follow(self.conversation, self._last_seq)) as messages:
            async for message in messages:
                self._last_seq = max(self._last_seq, message.seq)
                is_late_reply = message.role == "assistant" and message.reply_to in self._left_to_a_person
                if message.role == "agent" or message.handoff or is_late_reply:
                    self._screen.message(message)

    async def handle(self, line: str) -> None:
        """Run a line as a slash command, or send it as a message."""
        if command := _COMMAND.match(line):
            if command[1] not in self.commands:
                raise InvalidInput(f"There is no command /{command[1]}. Type /help.")
            await self.commands[command[1]](line[command.end() :].strip())
        elif line.strip():
            await self._send(line[1:] if line.startswith("//") else line)

    async def stop(self) -> None:
        """Cancel the reply that is being written, if there is one."""
        if self.is_replying:
            self.is_replying = False
            await self._client.cancel(self.conversation, self._question)
            self._screen.note("Stopped.")

    async def _send(self, text: str, id: str | None = None) -> None:
        """Send a message and show its reply. With the `id` of a stored message, resume that one's reply."""
        self._question = id = id or secrets.token_hex(16)
        self.is_replying, reply = True, None
        try:
            with self._screen.live_reply("Thinking") as shown:
                async with aclosing(self._client.stream(self.conversation, text, id=id)) as events:
                    async for event in events:
                        match event:
                            case Delta():
                                shown.add(event)
                            case ToolActivity():
                                shown.show_tool(event)
                            case Reconnecting():
                                shown.status = "Reconnecting"
                            case Accepted(reply=False):
                                self._left_to_a_person.add(event.id)
                                self._screen.note("A person has this conversation, and will answer here.")
                            case Message():
                                reply = event
        except ClientError:
            self.is_replying = False
            raise
        self.is_replying = False
        if reply:
            self._screen.citations(reply)

    async def _attach(self, argument: str) -> None:
        if not argument:
            raise InvalidInput("Name a file: /attach report.pdf")
        path, data = await asyncio.to_thread(_read_file, argument)
        # Attaching a file again replaces it, but leaves other conversations' copies alone.
        place = hashlib.sha256(self.conversation.encode() + bytes(path)).hexdigest()[:8]
        name = ellipsise(path.name, _NAME_CHARS)
        id = f"{name}@{place}"
        with self._screen.live_reply(f"Reading {name}") as live:
            watching = asyncio.create_task(self._show_progress(id, live))
            try:
                entry = await self._client.upload(id, path.name, data, conversation=self.conversation)
            finally:
                watching.cancel()
        self._screen.note(f"Attached {name}: {entry['tokens']:,} tokens, {len(entry['outline']):,} sections.")
        if warning := entry.get("warning"):
            self._screen.note(warning)
        if entry.get("earlier_version"):
            self._screen.note("The earlier version's text is kept, so that you can ask what changed.")

    async def _show_progress(self, id: str, live: LiveReply) -> None:
        """Add to the spinner how many of a document's pages have been read, until cancelled."""
        label = live.status
        while True:
            await asyncio.sleep(_PROGRESS_SECONDS)
            with suppress(ClientError):  # The file may still be on its way.
                pages = (await self._client.request("GET", "documents", id)).get("progress")
                live.status = f"{label}: {pages['done']:,} of {pages['total']:,} pages" if pages else label

    async def _memory(self, _: str) -> None:
        self._listed_facts = await self._client.key_info()
        for number, fact in enumerate(self._listed_facts, 1):
            self._screen.plain(f"{number}. {_fact_line(fact)}{' (pinned)' if fact['pinned'] else ''}")
        if not self._listed_facts:
            self._screen.note("There is no key info yet.")

    async def _remember(self, argument: str) -> None:
        if not argument:
            raise InvalidInput("Say what: /remember seat: window")
        keyed = re.fullmatch(r"([^:：]{1,60})(?::\s|：)\s*(.+)", argument, re.DOTALL)
        fact = await self._client.remember(*(keyed.group(2, 1) if keyed else (argument,)))
        self._screen.note(f"Remembered {_fact_line(fact)}")

    async def _forget(self, argument: str) -> None:
        """Forget one fact, named by its number, key or value.

        Forgetting cannot be undone, so a number refers to the list last shown, and words must be exact.
        """
        by_number = {str(number): fact for number, fact in enumerate(self._listed_facts, 1)}
        if argument in by_number:
            chosen = [by_number[argument]]
        else:
            words = argument.casefold()
            facts = await self._client.key_info()
            chosen = [each for each in facts if words in (each["key"].casefold(), each["value"].casefold())]
        if len(chosen) != 1:
            raise InvalidInput(f"That names {len(chosen)} facts. Type /memory, then /forget with a number.")
        await self._client.forget(chosen[0]["id"])
        self._screen.note(f"Forgot {_fact_line(chosen[0])}")
        self._screen.note(_WHAT_STAYS)

    async def _new(self, _: str) -> None:
        self.conversation, self._last_seq = _new_id(), 0
        self._screen.note(f"Conversation {self.conversation}. Key info and recall carry over.")

    async def _help(self, _: str) -> None:
        self._screen.note(HELP)

    async def _quit(self, _: str) -> None:
        self.has_ended = True


def _new_id() -> str:
    return f"chat-{datetime.now(UTC):%Y%m%d}-{secrets.token_hex(3)}"


def _fact_line(fact: Json) -> str:
    return " ".join(f"{fact['key']}: {fact['value']}".split())


def _read_file(typed: str) -> tuple[Path, bytes]:
    names = [typed]
    # Terminals quote or escape the name of a file that is dropped on them.
    with suppress(ValueError):
        names.append(" ".join(shlex.split(typed)))
    try:
        for path in map(Path, map(expanduser, names)):
            if path.is_file():
                return path.absolute(), path.read_bytes()
    except OSError as error:
        raise InvalidInput(f"Cannot read {typed}: {error.strerror}.") from None
    raise InvalidInput(f"There is no file {typed}.")
