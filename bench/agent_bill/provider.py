"""A provider on loopback for all three APIs, which plays the model and keeps the bill. Prompts stay in memory."""

import functools
import json
import threading
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import tiktoken

from harness import render, rules
from harness.prompt import Api, Prompt
from harness.reply import Reply
from harness.upstream import ROUTES

from .cache import OUTPUT_PRICE, Cache, Tokens, Usage
from .context import Context
from .model import Model, Stuck, Wanted
from .streams import stream

MAX_MARKERS = 4
ANSWER = "I have looked into it, and all is as it should be."
TITLE = "A look at the shop"
SUMMARY = "<analysis>Two files were read.</analysis>\n<summary>The changelog agrees with the readme.</summary>"


@functools.cache
def tokens(text: str) -> Tokens:
    return tuple(tiktoken.get_encoding("o200k_base").encode_ordinary(text))


def charge(cache: Cache, api: Api, context: Context) -> Usage:
    blocks = [tokens(f"{block.role}: {block.text}") for block in context.blocks]
    if api != "messages":
        return cache.automatic(blocks)
    return cache.marked(blocks, [position for position, block in enumerate(context.blocks) if block.is_marked])


def _size(said: Wanted | str) -> int:
    return len(tokens(said if isinstance(said, str) else f"{said.full_name} {json.dumps(said.arguments)}"))


@dataclass(frozen=True)
class Request:
    api: Api
    conversation: int
    # "title", "compaction", "answer", or the name of the tool that the model called.
    purpose: str
    context: Context
    usage: Usage
    # What the model wrote only because of the gateway: a search, or the wrapper of a call.
    extra_output: int

    @property
    def cost(self) -> float:
        return self.usage.cost + OUTPUT_PRICE * self.extra_output


class Provider(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[Request] = []
        self.problems: list[str] = []
        self.model = Model([])
        self.conversation = 0
        self.awaits_compaction = False
        self._caches: defaultdict[str, Cache] = defaultdict(Cache)
        # A client asks for a title while its first request is under way.
        self._lock = threading.Lock()

    def expect(self, conversation: int, calls: list[Wanted], compacts: bool) -> None:
        self.conversation, self.model, self.awaits_compaction = conversation, Model(calls), compacts

    def answer(self, prompt: Prompt) -> bytes:
        context = Context.of(prompt)
        problems = list(rules.violations(prompt, None, Reply()))
        if sum(block.is_marked for block in context.blocks) > MAX_MARKERS:
            problems.append(f"more than {MAX_MARKERS} cache_control markers")
        if not prompt.body.get("stream"):
            problems.append("a request that is not streamed")
        if problems:
            raise Stuck("; ".join(problems))
        with self._lock:
            purpose, said = self._choose(context)
            usage = charge(self._caches[prompt.body["model"]], prompt.api, context)
            extra_output = 0
            if purpose in ("find_tools", "call_tool"):
                extra_output = _size(said) - _size(self.model.awaited or "")
            self.requests.append(Request(prompt.api, self.conversation, purpose, context, usage, extra_output))
        return stream(prompt, said, usage, _size(said))

    def _choose(self, context: Context) -> tuple[str, Wanted | str]:
        if self.awaits_compaction:
            self.awaits_compaction = False
            return "compaction", SUMMARY
        if not context.listed:
            return "title", TITLE
        call = self.model.next_call(context)
        return (call.full_name, call) if call else ("answer", ANSWER)


class Handler(BaseHTTPRequestHandler):
    server: Provider

    def do_POST(self) -> None:
        content = self.rfile.read(int(self.headers["content-length"]))
        api = ROUTES.get(self.path.partition("?")[0])
        if api is None:
            self.send_error(404)
            return
        body = json.loads(content)
        prompt = Prompt(api, body, {}, body["input" if api == "responses" else "messages"])
        try:
            self._send(200, "text/event-stream", self.server.answer(prompt))
        except Stuck as problem:
            self.server.problems.append(str(problem))
            self._send(400, "application/json", json.dumps(render.error(api, str(problem))).encode())

    def _send(self, status: int, content_type: str, content: bytes) -> None:
        # A reader may hang up as soon as it has the last event.
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("content-type", content_type)
            self.send_header("content-length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, format: str, *args: object) -> None:
        """Stays quiet: `Provider.requests` is the record."""
