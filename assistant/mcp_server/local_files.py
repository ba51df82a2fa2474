"""The tool `add_file`, which only a process on the user's own machine has."""

import asyncio
from contextlib import suppress
from pathlib import Path

from memory.errors import NotFound
from memory.text import clean
from tools.chat.file_tools import FileTools
from tools.documents.library import id_of_path, is_hidden, read_file
from tools.tool import Tool, ToolContext, ToolResult


class LocalFiles:
    """Adds files from one folder. A model chooses the path and can be misled, so it reaches no other."""

    def __init__(self, folder: Path, file_tools: FileTools) -> None:
        self._folder, self._file_tools = folder.resolve(), file_tools
        self.tool = Tool(self.add_file, repeatable=True, changes="erases")

    async def add_file(self, context: ToolContext, path: str) -> ToolResult:
        """Store a file from the user's computer as a document. Adding it again replaces the stored one."""
        relative = await asyncio.to_thread(self._locate, path)
        data = await asyncio.to_thread(read_file, self._folder / relative)
        return await self._file_tools.store(context, id_of_path(relative), clean(relative.name), data)

    def _locate(self, path: str) -> Path:
        """Return where a file really lies within the folder, with links followed."""
        with suppress(OSError, RuntimeError, ValueError):  # It is missing, malformed or outside.
            real = (self._folder / Path(path).expanduser()).resolve(strict=True)
            if real.is_file() and not is_hidden(relative := real.relative_to(self._folder)):
                return relative
        # One answer for every case, so that it tells nothing about the rest of the disk.
        raise NotFound(
            f"path: only files in {self._folder} can be added, and no hidden ones. It has no such file. "
            "Ask the user for the exact name."
        )
