"""What the terminal chat shows: Markdown, notes, errors and the reply that is being written."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import dropwhile
from typing import ClassVar

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.live import Live
from rich.markdown import Markdown, TableElement
from rich.segment import Segment
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from assistant.cli.control_characters import printable
from assistant.client import Delta, Message, ToolActivity
from assistant.delivery.literal_marks import escape_literal_marks
from memory.text import ellipsise
from tools.answers.citation_labels import citation_label

# Without HTML, or `List<String>` would be taken for a tag and vanish.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
# So would a line like "[1]: a.pdf", an image's address and the letters of "&amp;".
_PARSER.disable(["reference", "image", "entity"])
_RECAP_CHARS = 320


class _WrappingTable(TableElement):
    """A table that wraps a word wider than its column, such as a line of Chinese. Rich would cut it."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"
            yield table


class SafeMarkdown(Markdown):
    """Rich's Markdown, changed to hide none of the text and to print no control characters."""

    elements: ClassVar = Markdown.elements | {"table_open": _WrappingTable}

    def __init__(self, text: str) -> None:
        # A hyperlink would hide where it leads.
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(escape_literal_marks(text))
        for token in (child for block in self.parsed for child in block.children or ()):
            if token.type == "softbreak":
                token.type = "hardbreak"

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        # Rich puts an empty line before a list or a quote, even at the very start.
        for part in dropwhile(
            lambda part: part == Segment.line(), super().__rich_console__(console, options)
        ):
            for segment in [part] if isinstance(part, Segment) else console.render(part, options):
                # Cleaned last, because the parser itself decodes `%1B` and `&#13;`.
                yield Segment(printable(segment.text), segment.style)


class Screen:
    """The chat's output. Replies go to `out` and all else to `err`, so that a pipe gets only replies."""

    def __init__(self, out: Console, err: Console) -> None:
        self.out, self._err = out, err

    def plain(self, text: str) -> None:
        """Print plain text among the replies."""
        self.out.print(Text(printable(text)), soft_wrap=True)

    def note(self, text: str) -> None:
        """Print a dimmed remark that is no part of a reply."""
        self._err.print(Text(printable(text), "dim"), soft_wrap=True)

    def error(self, text: str) -> None:
        self._err.print(Text(f"Error: {printable(text)}", "red"), soft_wrap=True)

    def message(self, message: Message) -> None:
        """Print a stored message. The user's own is shortened to one line."""
        if message.role == "user":
            self.plain(f"> {ellipsise(message.text, _RECAP_CHARS)}")
            return
        if message.handoff:
            self.note(message.text)
            return
        if message.role == "agent":
            self.note(f"{message.name or 'A person'}:")
            self.plain(message.text)
            return
        self.out.print(SafeMarkdown(message.text))

    def citations(self, reply: Message) -> None:
        """Print what a reply says that its sources do not, and then the documents that it cites."""
        if reply.unsupported:
            self.note(f"Not found in the sources: {', '.join(reply.unsupported)}")
        for source in reply.sources:
            if source.get("kind") == "document":
                prefix = "" if source.get("matched", True) else "Consulted: "
                self.note(prefix + citation_label(source))

    @contextmanager
    def live_reply(self, status: str) -> Iterator["LiveReply"]:
        """Show a spinner with `status` while the block runs, and any reply text that is added meanwhile."""
        reply = LiveReply(self, status)
        if self.out.is_terminal:
            with Live(reply, console=self.out, transient=True, refresh_per_second=12) as live:
                try:
                    yield reply
                finally:
                    live.update("")
                    reply.flush()
        else:
            try:
                yield reply
            finally:
                reply.flush()


class LiveReply:
    """A reply that is shown as it arrives.

    Finished Markdown blocks are printed once. Only the last is drawn again, so a long reply can scroll.
    """

    def __init__(self, screen: Screen, status: str) -> None:
        self._screen = screen
        self._spinner = Spinner("dots", style="dim")
        self.status = status
        self._unprinted = ""
        self._has_printed = False

    def add(self, delta: Delta) -> None:
        if delta.offset == 0:
            if self._has_printed:
                self._screen.note("The model had to start again. Disregard the reply above.")
            self._unprinted, self._has_printed = "", False
        self._unprinted += delta.text
        self.status = ""
        if self._screen.out.is_terminal and "\n" in delta.text:
            self._print_finished_blocks()

    def show_tool(self, tool: ToolActivity) -> None:
        if tool.status == "finished":
            self.status = "Writing"
            self._screen.note(f"{tool.label}.")
        else:
            self.status = f"{tool.label} {tool.done}/{tool.total}" if tool.total > 1 else tool.label

    def flush(self) -> None:
        """Print the text that has not been printed for good yet."""
        text, self._unprinted = self._unprinted, ""
        if text and self._screen.out.is_terminal:
            self._screen.out.print(SafeMarkdown(text))
        elif text:
            # Not through Rich, which would turn tabs into spaces.
            print(printable(text), file=self._screen.out.file, flush=True)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        parts: list[RenderableType] = [SafeMarkdown(self._unprinted)] if self._unprinted else []
        if self.status:
            self._spinner.update(text=Text(printable(self.status), "dim"))
            parts.append(self._spinner)
        for line in console.render_lines(Group(*parts), options, pad=False)[-max(console.height - 2, 1) :]:
            yield from (*line, Segment.line())

    def _print_finished_blocks(self) -> None:
        # Whole lines only: "2" starts a new block, but "2." goes on with the list.
        lines = self._unprinted.split("\n")
        starts = [each.map[0] for each in _PARSER.parse("\n".join(lines[:-1])) if each.map and not each.level]
        if len(starts) > 1:
            self._unprinted, self._has_printed = "\n".join(lines[starts[-1] :]), True
            self._screen.out.print(SafeMarkdown("\n".join(lines[: starts[-1]])))
            self._screen.out.line()
