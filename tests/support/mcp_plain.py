"""An MCP server of the older protocol, written without the SDK, which starts at once and may list anything.

Usage: `mcp_plain.py TOOLS_FILE`. It lists the file's tools two to a page, and exits if the file is missing.
A call returns the tool's `result`, or else what was called. It blocks until the file `waits_for` exists.
"""

import json
import sys
import time
from pathlib import Path


def answer(method, params):
    tools = json.loads(Path(sys.argv[1]).read_text())
    if method == "initialize":
        return {
            "protocolVersion": "2024-11-05",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "plain", "version": "1"},
        }
    if method == "tools/list":
        start = int(params.get("cursor", 0))
        more = {"nextCursor": str(start + 2)} if tools[start + 2 :] else {}
        return {"tools": tools[start : start + 2]} | more
    tool = next(each for each in tools if each["name"] == params["name"])
    while "waits_for" in tool and not Path(tool["waits_for"]).exists():
        time.sleep(0.05)
    called = json.dumps([Path(sys.argv[1]).stem, params["name"], params["arguments"]])
    return tool.get("result", {"content": [{"type": "text", "text": called}]})


if __name__ == "__main__":
    print("A banner, where only JSON belongs.", flush=True)
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            result = answer(request["method"], request.get("params", {}))
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
