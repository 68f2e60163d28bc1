"""A small stdio MCP server with one tool, which reads a note."""

import json
import sys
from pathlib import Path

TOOL = {"name": "read_note", "inputSchema": {"type": "object", "properties": {"name": {"type": "string"}}}}


def result_of(method, params):
    if method == "initialize":
        info = {"name": "notes", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":
        return {"tools": [TOOL]}
    if method != "tools/call":
        return {}
    try:
        return {"content": [{"type": "text", "text": Path("/in/notes", params["arguments"]["name"]).read_text()}]}
    except OSError as error:
        return {"content": [{"type": "text", "text": str(error)}], "isError": True}


for line in sys.stdin:
    message = json.loads(line)
    if "id" in message:
        result = result_of(message["method"], message.get("params"))
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result}), flush=True)
