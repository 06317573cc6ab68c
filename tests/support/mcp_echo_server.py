"""An MCP server on stdio that says what no SDK would let it. Its tools are in a JSON file.

A call answers with its argument `result`, or else with its arguments. One with `changed` first
announces a new list.
"""

import json
import sys
from pathlib import Path


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def answer(method, params):
    if method == "initialize":
        return {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {"listChanged": True}},
            "serverInfo": {"name": "echo", "version": "1"},
        }
    if method == "tools/list":
        tools, at = json.loads(Path(sys.argv[1]).read_text()), int(params.get("cursor", 0))
        more = {"nextCursor": str(at + 5)} if tools[at + 5 :] else {}
        return {"tools": tools[at : at + 5], **more}
    if method == "tools/call":
        args = params["arguments"]
        if "changed" in args:
            send(method="notifications/tools/list_changed")
        return args.get("result", {"content": [{"type": "text", "text": json.dumps(args)}]})
    raise ValueError(method)


for line in sys.stdin:
    if "id" in (request := json.loads(line)):
        try:
            send(id=request["id"], result=answer(request["method"], request.get("params", {})))
        except ValueError as error:
            send(id=request["id"], error={"code": -32601, "message": str(error)})
