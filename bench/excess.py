"""Requests and replies that go past Toolgate's limits, and the answers that they should get."""

import gzip
import http.client
import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any

from load import PATH, Tool, body
from proxies import Server

MAX_BYTES = 512 << 20
MAX_SECONDS = 10

SIGNATURES = "tool_compression: {canonical_rewriting: {enabled: true, allowed_models: ['*']}}"
TEXT_CALLS = "model_groups: {text: {models: ['endless-call'], tool_format: prompt}, rest: {models: ['*']}}"

Sender = Callable[[Server], str]


@dataclass
class Case:
    title: str
    send: Sender
    """Gives the status and the body of the answer."""
    expected: str
    config: str = SIGNATURES


def begin(server: Server, data: bytes, encoding: str = "identity") -> http.client.HTTPResponse:
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=MAX_SECONDS)) as connection:
        headers = {"Content-Type": "application/json", "Content-Encoding": encoding, "Connection": "close"}
        connection.request("POST", PATH, data, headers)
        return connection.getresponse()


def read(response: http.client.HTTPResponse) -> str:
    with response:
        return f"HTTP {response.status} {response.read().decode()}"


def once(text: str) -> Sender:
    data = text.encode()
    return lambda server: read(begin(server, data))


def until_refused(text: str) -> Sender:
    """Opens streams and leaves them open."""
    data = text.encode()

    def send(server: Server) -> str:
        with ExitStack() as streams:
            while (response := streams.enter_context(begin(server, data))).status == 200:
                pass
            return read(response)

    return send


def called(schema: dict[str, Any]) -> str:
    """A request for the streamed reply that calls `create_issue`, which is then checked against `schema`."""
    return body([{"type": "function", "function": {"name": "create_issue", "parameters": schema}}], "burst")


def cases(tools: list[Tool]) -> Iterator[Case]:
    def saying(megabytes: int, model: str = "whole") -> str:
        return body(tools, model, [{"role": "user", "content": "a b " * (megabytes << 18)}])

    yield Case("A body of 65 MB", once(saying(65)), "HTTP 413")
    packed = gzip.compress(bytes(1 << 30), compresslevel=1)
    yield Case("A body that inflates to 1 GB", lambda server: read(begin(server, packed, "gzip")), "HTTP 413")
    many = [{"type": "function", "function": {"name": f"tool_{index}"}} for index in range(200_000)]
    yield Case("200,000 tools", once(body(many)), "HTTP 200")
    yield Case("A schema of 8 MB", once(called({"description": "a b " * (2 << 20)})), "[DONE]")
    deep = '{"items":' * 100_000 + "{}" + "}" * 100_000
    yield Case("A schema 100,000 levels deep", once(called({"not": 0}).replace('{"not":0}', deep)), "[DONE]")
    doubling = {f"d{index}": {"allOf": 2 * [{"$ref": f"#/$defs/d{index + 1}"}]} for index in range(60)}
    schema = {"properties": {"title": {"$ref": "#/$defs/d0"}}, "$defs": doubling | {"d60": {"type": "string"}}}
    yield Case("A `$ref` that doubles 60 times", once(called(schema)), "[DONE]")
    for title, pattern in (("of 10^9 states", "((a{1000}){1000}){1000}"), ("that backtracks", r"^(?= )(.+)+\1!$")):
        yield Case(f"A pattern {title}", once(called({"properties": {"title": {"pattern": pattern}}})), "[DONE]")
    yield Case("An event that never ends", once(body(tools, "endless-event")), "server.max_event_size")
    yield Case("A text call that never ends", once(body(tools, "endless-call")), "server.max_body_size", TEXT_CALLS)
    for title, text, setting in (
        ("More than 1,000 requests", body(tools, "held"), {"max_requests_in_flight": 1000}),
        ("More than 50 MB of requests", saying(4, "held"), {"max_bytes_in_flight": "50MB"}),
    ):
        yield Case(title, until_refused(text), "HTTP 503", json.dumps({"server": setting}))
