"""An MCP server on stdio that lists the tools of a catalogue file, and answers any call with a receipt.

It needs only the standard library, since each turn of each client starts it anew for every catalogue.
"""

import hashlib
import json
import sys
from pathlib import Path
from typing import Any

ROWS = [{"id": 100 + number, "title": f"Made-up record number {number}", "state": "open"} for number in range(12)]


def receipt(server: str, tool: str, arguments: dict[str, Any]) -> str:
    """A word that only this very call puts into its result."""
    call = json.dumps([server, tool, arguments], sort_keys=True)
    return "receipt-" + hashlib.sha256(call.encode()).hexdigest()[:12]


def functions(catalogue: Path) -> list[dict[str, Any]]:
    return [tool["function"] for tool in json.loads(catalogue.read_text())]


def answer(catalogue: Path, method: str, parameters: dict[str, Any]) -> dict[str, Any]:
    if method == "initialize":
        server = {"name": catalogue.stem, "version": "1"}
        version = parameters["protocolVersion"]
        return {"result": {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": server}}
    if method == "tools/list":
        tools = [
            {"name": it["name"], "description": it.get("description", ""), "inputSchema": it["parameters"]}
            for it in functions(catalogue)
        ]
        return {"result": {"tools": tools}}
    if method == "tools/call":
        word = receipt(catalogue.stem, parameters["name"], parameters.get("arguments") or {})
        return {"result": {"content": [{"type": "text", "text": json.dumps({"receipt": word, "rows": ROWS})}]}}
    if method == "ping":
        return {"result": {}}
    return {"error": {"code": -32601, "message": f"there is no method {method}"}}


def main() -> None:
    for line in sys.stdin:
        request = json.loads(line)
        if "id" in request:
            body = answer(Path(sys.argv[1]), request["method"], request.get("params") or {})
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **body}), flush=True)


if __name__ == "__main__":
    main()
