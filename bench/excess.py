"""Requests and replies that go past Toolgate's limits, and the answers that they should get."""

import gzip
import http.client
import itertools
import json
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any

from load import NEW, PATH, Tool, body, changed
from proxies import Server

MAX_BYTES = 512 << 20
MAX_SECONDS = 10

SIGNATURES = "tool_compression: {canonical_rewriting: {enabled: true, allowed_models: ['*']}}"
TEXT_CALLS = "model_groups: {text: {models: ['endless-call'], tool_format: prompt}, rest: {models: ['*']}}"
TRANSLATED = "providers: {main: {base_url: 'http://127.0.0.1', api: chat}}"
SMALL = "server: {max_bytes_in_flight: 50MB}"
MESSAGES, RESPONSES = "/v1/messages", "/v1/responses"

Sender = Callable[[Server], str]


@dataclass
class Case:
    title: str
    send: Sender
    """Gives the status and the body of the answer."""
    expected: str
    config: str = SIGNATURES


def begin(server: Server, data: bytes, encoding: str = "identity", path: str = PATH) -> http.client.HTTPResponse:
    with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=MAX_SECONDS)) as connection:
        headers = {"Content-Type": "application/json", "Content-Encoding": encoding, "Connection": "close"}
        connection.request("POST", path, data, headers)
        return connection.getresponse()


def read(response: http.client.HTTPResponse) -> str:
    with response:
        return f"HTTP {response.status} {response.read().decode()}"


def once(text: str, path: str = PATH) -> Sender:
    data = text.encode()
    return lambda server: read(begin(server, data, path=path))


def until_refused(text: str, path: str = PATH) -> Sender:
    """Opens requests, no two the same, and reads none of their replies."""

    def send(server: Server) -> str:
        bodies = (text.replace(NEW, str(number)).encode() for number in itertools.count())
        with ExitStack() as streams:
            while (response := streams.enter_context(begin(server, next(bodies), path=path))).status == 200:
                pass
            return read(response)

    return send


def together(send: Sender, count: int) -> Sender:
    def send_all(server: Server) -> str:
        with ThreadPoolExecutor(count) as pool:
            return "\n".join(pool.map(send, [server] * count))

    return send_all


def beside_stalled_uploads(send: Sender, count: int) -> Sender:
    def send_beside(server: Server) -> str:
        with ExitStack() as uploads:
            for _ in range(count):
                upload = uploads.enter_context(socket.create_connection(("127.0.0.1", server.port)))
                upload.sendall(f"POST {PATH} HTTP/1.1\r\nhost: localhost\r\ncontent-length: 2000000\r\n\r\n{{".encode())
            return send(server)

    return send_beside


def repeated(around: str, item: str, count: int, path: str = PATH) -> str:
    """A request for a stream whose history is `around`, with `count` of `item` in the place of its `@`."""
    history = around.replace("@", ",".join([item] * count))
    key, kind = ("input", '"type":"function",') if path == RESPONSES else ("messages", "")
    return f'{{"model":"held","stream":true,"tools":[{{{kind}"name":"f"}}],"{key}":[{history}]}}'


def shapes(tools: list[Tool]) -> Iterator[Case]:
    """Requests and replies that take far more memory than their size."""
    yield Case("20 million empty messages", once(repeated("@", "{}", 20_000_000)), "HTTP 413")
    parts, calls = '{"role":"user","content":[@]}', '{"role":"assistant","tool_calls":[@]}'
    message = '{"role":"user","content":"a"},{"role":"assistant","content":"b"}'
    for title, around, item, count, path, config in (
        ("200,000 empty messages", "@", "{}", 200_000, PATH, SMALL),
        ("50,000 turns", "@", message, 50_000, PATH, SMALL),
        ("50,000 turns, translated", "@", message, 50_000, RESPONSES, f"{SMALL}\n{TRANSLATED}"),
        ("500,000 empty parts", parts, "{}", 500_000, MESSAGES, SMALL),
        ("500,000 empty parts, translated", parts, "{}", 500_000, MESSAGES, f"{SMALL}\n{TRANSLATED}"),
        ("200,000 calls", calls, '{"function":{}}', 200_000, PATH, SMALL),
        ("500,000 keys", '{"role":"user","content":"a",@}', '"":0', 500_000, PATH, SMALL),
    ):
        yield Case(f"Open streams of {title}", until_refused(repeated(around, item, count, path), path), "503", config)
    new = body([changed(tool) for tool in tools * 8], "held")
    yield Case("Open streams with new catalogues", until_refused(new), "HTTP 503", SMALL)
    yield Case("Unread replies of 8 MB", until_refused(body(tools, "large")), "HTTP 503", SMALL)
    packed = gzip.compress(bytes(60 << 20), compresslevel=1)
    inflating = together(lambda server: read(begin(server, packed, "gzip")), 16)
    yield Case("16 bodies at once that inflate to 60 MB", inflating, "server.max_bytes_in_flight", SMALL)
    yield Case("3,000 uploads that stall", beside_stalled_uploads(once(body(tools)), 3000), "HTTP 200", SMALL)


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
    yield from shapes(tools)
