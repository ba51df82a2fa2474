"""Reading a file in a process of its own, where it can neither stall, exhaust nor crash the server."""

import asyncio
import signal
import sys
from contextlib import suppress

import orjson

from memory.errors import InvalidInput, ThreadkeepError, TooLarge
from memory.workers import child_environment
from tools.document import Content, Section
from tools.readers import limits
from tools.readers.formats import format_of


async def read_in_process(filename: str, data: bytes) -> Content:
    """Read a file in a child process, within the limits on time and memory.

    Raises `InvalidInput` or `TooLarge` when the file is at fault. Any other error is worth a retry.
    """
    # -P keeps the working folder off the reader's import path.
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "tools.readers", format_of(filename, data), str(limits.MEMORY_BYTES)),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,  # Parsers quote the file in their complaints.
        env=child_environment(),
        start_new_session=True,
    )
    try:
        async with asyncio.timeout(limits.SECONDS):
            output, _ = await process.communicate(data)
    except TimeoutError:
        raise TooLarge(f"The file could not be read in {limits.SECONDS} seconds. Split it.") from None
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()

    if process.returncode == -signal.SIGTERM:
        raise ThreadkeepError("The reader was stopped from outside. The file will be read again.")
    if process.returncode:
        message = "The reader failed on this file. It is damaged, or needs too much memory."
        raise InvalidInput(message, code="damaged_document")
    result = orjson.loads(output)
    if "error" in result:
        raise limits.refusal(result["error"], result["code"])
    return Content(result["text"], [Section(**entry) for entry in result["outline"]], result["page_starts"])
