"""What the terminal chat shows. Text from a model, a document or a person never drives the terminal."""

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
from tools.answers.citation_labels import citation_label, ellipsise

# Without HTML, or `List<String>` would be taken for a tag and vanish.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
_PARSER.disable(["reference", "image"])  # A line like "[1]: a.pdf" would vanish too, and an image's address.
_RECAP_CHARS = 320


class _FoldedTable(TableElement):
    """Rich would cut a word that is wider than its column, such as an address or a line of Chinese."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"
            yield table


class SafeMarkdown(Markdown):
    elements: ClassVar = Markdown.elements | {"table_open": _FoldedTable}

    def __init__(self, text: str) -> None:
        # A hyperlink would hide where it leads.
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(text)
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
    """Replies go to `out` and everything else to `aside`, so that a pipe gets the replies alone."""

    def __init__(self, out: Console, aside: Console) -> None:
        self.out, self._aside = out, aside

    def say(self, text: str) -> None:
        self.out.print(Text(printable(text)), soft_wrap=True)

    def note(self, text: str) -> None:
        self._aside.print(Text(printable(text), "dim"), soft_wrap=True)

    def error(self, text: str) -> None:
        self._aside.print(Text(f"Error: {printable(text)}", "red"), soft_wrap=True)

    def message(self, message: Message) -> None:
        if message.role == "user":
            self.say(f"> {ellipsise(message.text, _RECAP_CHARS)}")
            return
        if message.role == "agent":
            self.note(f"{message.name or 'A person'}:")
        self.out.print(SafeMarkdown(message.text))

    def citations(self, reply: Message) -> None:
        if reply.unsupported:
            self.note(f"Not found in the sources: {', '.join(reply.unsupported)}")
        for source in reply.sources:
            if source.get("kind") == "document":
                prefix = "" if source.get("matched", True) else "Consulted: "
                self.note(prefix + citation_label(source))

    @contextmanager
    def working(self, status: str) -> Iterator["LiveReply"]:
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
    """Finished blocks are printed once. Only the open one is drawn again, so a long reply can scroll."""

    def __init__(self, screen: Screen, status: str) -> None:
        self._screen = screen
        self._spinner = Spinner("dots", style="dim")
        self.status = status
        self._open = ""
        self._has_printed = False

    def add(self, delta: Delta) -> None:
        if delta.offset == 0:
            if self._has_printed:
                self._screen.note("The model had to start again. Disregard the reply above.")
            self._open, self._has_printed = "", False
        self._open += delta.text
        self.status = ""
        if self._screen.out.is_terminal and "\n" in delta.text:
            self._print_finished_blocks()

    def show_tool(self, tool: ToolActivity) -> None:
        count = f"{tool.done}/{tool.total}" if tool.total else ""
        label = " ".join(filter(None, (f"{tool.name}:" if tool.step else tool.name, tool.step, count)))
        self.status = "Writing" if tool.status == "finished" else label
        if tool.status == "finished":
            self._screen.note(f"Used {tool.name}.")

    def flush(self) -> None:
        text, self._open = self._open, ""
        if text and self._screen.out.is_terminal:
            self._screen.out.print(SafeMarkdown(text))
        elif text:
            # Not through Rich, which would turn tabs into spaces.
            print(printable(text), file=self._screen.out.file, flush=True)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        parts: list[RenderableType] = [SafeMarkdown(self._open)] if self._open else []
        if self.status:
            self._spinner.update(text=Text(printable(self.status), "dim"))
            parts.append(self._spinner)
        for line in console.render_lines(Group(*parts), options, pad=False)[-max(console.height - 2, 1) :]:
            yield from (*line, Segment.line())

    def _print_finished_blocks(self) -> None:
        # Whole lines only: "2" starts a new block, but "2." goes on with the list.
        lines = self._open.split("\n")
        starts = [each.map[0] for each in _PARSER.parse("\n".join(lines[:-1])) if each.map and not each.level]
        if len(starts) > 1:
            self._open, self._has_printed = "\n".join(lines[starts[-1] :]), True
            self._screen.out.print(SafeMarkdown("\n".join(lines[: starts[-1]])))
            self._screen.out.line()
