"""Running a query in a process of its own, which holds only the tables that the query names."""

import asyncio
import pickle
import signal
import sys
from collections.abc import Mapping

import orjson

from memory.errors import InvalidInput, TooLarge
from memory.workers import child_environment
from tools.tables import limits
from tools.tables.results import INVALID_QUERY, QueryResult
from tools.tables.table import Table


async def run_query(sql: str, tables: Mapping[str, Table], names: Mapping[str, str]) -> QueryResult:
    """Run one SELECT. `names` maps each name that a table goes by to its key in `tables`.

    Raises `InvalidInput` if the query is at fault or uses an ambiguous column, and `TooLarge` at a limit.
    """
    columns = {name: table.columns for name, table in tables.items()}
    sizes = {name: len(table.starts) for name, table in tables.items()}
    request = await asyncio.to_thread(pickle.dumps, (columns, sizes, sql, names, limits.SECONDS))
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "tools.tables"),
        stdin=pipe,
        stdout=pipe,
        stderr=asyncio.subprocess.DEVNULL,
        env=child_environment(),
        start_new_session=True,
    )
    try:
        async with asyncio.timeout(limits.WAIT_SECONDS):
            output, _ = await process.communicate(request)
    except TimeoutError:
        raise limits.too_slow() from None
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        if sys.platform != "win32" and process.returncode == -signal.SIGXCPU:
            raise limits.too_slow()
        raise InvalidInput("The engine failed on this query. Write a simpler one.", code=INVALID_QUERY)
    reply = orjson.loads(output)
    if "error" in reply:
        raise (TooLarge if reply["code"] == TooLarge.code else InvalidInput)(
            reply["error"], code=reply["code"], **reply["details"]
        )
    return QueryResult(**reply)
