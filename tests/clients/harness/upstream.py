"""A loopback provider that follows a script, and answers 400 to a request that breaks a rule.

It holds one conversation: each request must extend the one before it.
"""

import json
import threading
import time
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from . import render, rules
from .prompt import Api, Prompt
from .reply import Json, Reply

ROUTES: dict[str, Api] = {"/v1/chat/completions": "chat", "/v1/responses": "responses", "/v1/messages": "messages"}


class Upstream(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.routes = dict(ROUTES)
        self.replies: deque[Reply] = deque()
        self.prompts: list[Prompt] = []
        self.violations: list[str] = []
        self.allowed_prefix_changes = 0
        self.stored: dict[str, list[Json]] = {}
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def script(self, *replies: Reply) -> None:
        self.replies.extend(replies)

    def serve_only_chat(self) -> None:
        self.routes = {path: api for path, api in ROUTES.items() if api == "chat"}

    def stop(self) -> None:
        self.shutdown()
        self.server_close()

    def receive(self, api: Api, body: Json, headers: dict[str, str]) -> tuple[Prompt, Reply]:
        problems = [] if self.replies else ["the script has no reply left"]
        reply = self.replies.popleft() if self.replies else Reply()
        history = body["input" if api == "responses" else "messages"]
        if isinstance(history, str):
            history = [{"role": "user", "content": history}]
        if earlier := body.get("previous_response_id"):
            problems += [] if earlier in self.stored else [f"there is no response {earlier}"]
            history = self.stored.get(earlier, []) + history
        prompt = Prompt(api, body, headers, history)
        previous = self.prompts[-1] if self.prompts else None
        if previous and self.allowed_prefix_changes and any(rules.prefix_changes(prompt, previous)):
            self.allowed_prefix_changes -= 1
            previous = None
        problems += rules.violations(prompt, previous, reply)
        self.prompts.append(prompt)
        self.violations += problems
        return prompt, Reply("; ".join(problems), status=400) if problems else reply


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Upstream

    def do_POST(self) -> None:
        content = self.rfile.read(int(self.headers["content-length"]))
        api = self.server.routes.get(self.path.partition("?")[0])
        if api is None:
            self.send_error(404)
            return
        headers = {name.lower(): value for name, value in self.headers.items()}
        prompt, reply = self.server.receive(api, json.loads(content), headers)
        # The gateway hangs up as soon as it has read a stream's last event.
        with suppress(ConnectionError):
            self._answer(prompt, reply)

    def _answer(self, prompt: Prompt, reply: Reply) -> None:
        whole, events = render.RENDERERS[prompt.api](prompt, reply)
        if reply.status != 200:
            whole = render.error(prompt.api, reply.text)
        elif prompt.api == "responses" and prompt.body.get("store", True):
            self.server.stored[whole["id"]] = prompt.history + whole["output"]
        is_streamed = prompt.body.get("stream") and reply.status == 200
        if reply.recorded:
            chunks = reply.recorded.splitlines(keepends=True)
        else:
            chunks = render.frames(prompt.api, events, reply) if is_streamed else [json.dumps(whole).encode()]
        self.send_response(reply.status)
        self.send_header("content-type", "text/event-stream" if is_streamed else "application/json")
        self.send_header("transfer-encoding", "chunked")
        self.send_header("connection", "close")
        self.end_headers()
        for position, chunk in enumerate(chunks + ([] if reply.fault == "disconnect" else [b""])):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            if position == 0:
                time.sleep(reply.pause_seconds)

    def log_message(self, format: str, *args: object) -> None:
        """Stays quiet: `Upstream.prompts` is the record."""
