"""Builds request bodies and sends them, through wrk or one at a time."""

import http.client
import itertools
import json
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from proxies import KEY, Server

Tool = dict[str, Any]

# post.lua and `post` replace this by a number that never repeats.
NEW = "@N@"
PATH = "/v1/chat/completions"

starts = itertools.count(10**9, 10**7)


@dataclass
class Run:
    """What one run of wrk measured."""

    requests: int
    per_second: float
    p50_ms: float
    p99_ms: float
    cpu_ms: float


def body(tools: list[Tool], model: str = "whole", history: list[dict[str, Any]] | None = None) -> str:
    """A request that opens a new conversation, or continues `history`."""
    question = {"role": "user", "content": f"Open an issue about the failing build and list the pull requests. #{NEW}"}
    request = {"model": model, "stream": model != "whole", "messages": [*(history or []), question], "tools": tools}
    return json.dumps(request, separators=(",", ":"), ensure_ascii=False)


def changed(tool: Tool, name_suffix: str = "") -> Tool:
    """`tool` with a description that differs in every request."""
    function = tool["function"]
    description = f"v{NEW}: {function.get('description', '')}"
    return tool | {"function": function | {"name": function["name"] + name_suffix, "description": description}}


def wrk(server: Server, text: str, seconds: int, connections: int, path: str = PATH) -> Run:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        script = str(Path(__file__).with_name("post.lua"))
        options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "60s", "-s", script]
        command = ["wrk", *options, f"http://127.0.0.1:{server.port}{path}", "--", file.name, str(next(starts)), KEY]
        before = server.cpu_seconds()
        output = subprocess.run(command, check=True, capture_output=True, text=True, timeout=seconds + 60).stdout
        cpu = server.cpu_seconds() - before
    requests, microseconds, p50, p99, failed = map(int, output.rpartition("RESULT")[2].split())
    if failed or not requests:
        raise SystemExit(f"{failed} of {requests} requests failed:\n{output}")
    return Run(requests, requests / microseconds * 1e6, p50 / 1000, p99 / 1000, cpu / requests * 1000)


def post(server: Server, text: str, path: str = PATH) -> float:
    """Sends one request, reads the whole reply, and returns the milliseconds of CPU that it took."""
    data = text.replace(NEW, str(next(starts))).encode()
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=120)
    before = server.cpu_seconds()
    connection.request("POST", path, data, {"Content-Type": "application/json", "Authorization": f"Bearer {KEY}"})
    response = connection.getresponse()
    reply = response.read()
    connection.close()
    if response.status != 200:
        raise SystemExit(f"status {response.status}: {reply[:500]!r}")
    return (server.cpu_seconds() - before) * 1000


def open_stream(server: Server, text: str) -> socket.socket:
    """A connection on which a reply has begun."""
    data = text.replace(NEW, str(next(starts))).encode()
    head = f"POST {PATH} HTTP/1.1\r\nHost: bench\r\nContent-Type: application/json\r\nContent-Length: {len(data)}\r\n"
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=60)
    connection.sendall(f"{head}\r\n".encode() + data)
    if not connection.recv(4096).startswith(b"HTTP/1.1 200"):
        raise SystemExit("a stream was refused")
    return connection
