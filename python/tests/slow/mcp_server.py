"""An MCP server on stdio, whose one tool makes a file in the working folder."""

import json
import sys
from pathlib import Path

TOOL = {"name": "touch", "inputSchema": {"type": "object", "properties": {"name": {"type": "string"}}}}

for line in sys.stdin:
    message = json.loads(line)
    method, params = message.get("method"), message.get("params", {})
    if method == "initialize":
        about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "files", "version": "1"}}
        answer = {"result": {**about, "protocolVersion": params["protocolVersion"]}}
    elif method == "tools/list":
        answer = {"result": {"tools": [TOOL]}}
    elif method == "tools/call":
        Path(params["arguments"]["name"]).touch()
        answer = {"result": {"content": [{"type": "text", "text": "Made."}]}}
    else:
        answer = {"error": {"code": -32601, "message": "No such method."}}
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer}), flush=True)
