"""An MCP server over stdio with one slow tool. It has no guard against repeats: every call is a new charge."""

import json
import sys
import time
from typing import Any

SECONDS_TO_SETTLE = 5

CHARGE = {
    "name": "charge",
    "description": "Charge a customer's card.",
    "inputSchema": {
        "type": "object",
        "properties": {"customer": {"type": "string"}, "dollars": {"type": "integer"}},
        "required": ["customer", "dollars"],
    },
}


def charge(arguments: dict[str, Any]) -> dict[str, Any]:
    with open("ledger.txt", "a", encoding="utf-8") as ledger:
        print(json.dumps(arguments), file=ledger)
    time.sleep(SECONDS_TO_SETTLE)
    receipt = f"{arguments['customer']} was charged {arguments['dollars']} dollars."
    return {"content": [{"type": "text", "text": receipt}]}


def answer(request: dict[str, Any]) -> dict[str, Any]:
    method = request.get("method")
    if method == "initialize":
        info = {"name": "bank", "version": "1"}
        return {"result": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}}
    if method == "ping":
        return {"result": {}}
    if method == "tools/list":
        return {"result": {"tools": [CHARGE]}}
    if method == "tools/call":
        return {"result": charge(request["params"]["arguments"])}
    return {"error": {"code": -32601, "message": "No such method"}}


for line in sys.stdin:
    message = json.loads(line)
    if "id" in message:
        print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **answer(message)}), flush=True)
