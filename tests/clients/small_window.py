#!/usr/bin/env python3
"""Runs the real Claude Code, Codex, opencode and Qwen Code under `toolgate wrap`, on a server with a small window.

The scripted model reads 30 files of 4,000 tokens, gets an old one back with `read_result`, and makes an edit. The
server counts `o200k_base` tokens, and refuses a prompt that does not fit beside its `max_tokens`. A run passes if the
agent exits with 0, the file is edited, and nothing was refused or compacted. Qwen Code needs Node 22.
"""

import argparse
import json
import os
import random
import re
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

import tiktoken

import wrapped_agents as agents
from harness.gateway import binary
from harness.prompt import Api, Prompt
from harness.reply import Call, Json, Reply
from harness.upstream import Handler, Upstream

FILES, FILE_TOKENS, READ_AGAIN, WINDOWS = 30, 4000, 22, [16384, 32768]
TASK, ANSWER = "Read every file in logs, and then correct colour.txt.", "The colour is corrected."
WORDS = "tide harbour buoy crane barge pump anchor winch ferry pier gate tank north south late early"
ENCODING = tiktoken.get_encoding("o200k_base")


def tokens(text: str) -> int:
    return len(ENCODING.encode(text, disallowed_special=()))


def log(number: int) -> str:
    """Lines that no other file has. Each word is a token."""
    choose = random.Random(number)
    lines = [" ".join(choose.choices(WORDS.split(), k=39)) for _ in range(FILE_TOKENS // 40)]
    return "\n".join([f"log-{number}-begins", *lines, ""])


@dataclass
class Worker:
    agent: agents.Agent
    # From the file's path.
    edit: Callable[[Path], Call]


def replacing(tool: str, *keys: str) -> Callable[[Path], Call]:
    return lambda path: Call(tool, dict(zip(keys, [str(path), "red", "green"], strict=True)))


WORKERS = {
    "claude": Worker(
        replace(agents.CLAUDE, arguments=["-p", TASK, "--allowedTools", "Edit"]),
        replacing("Edit", "file_path", "old_string", "new_string"),
    ),
    "codex": Worker(
        replace(
            agents.CODEX,
            arguments=["exec", "--skip-git-repo-check", "--sandbox", "danger-full-access", TASK],
            read=lambda path: Call("exec_command", {"cmd": f"cat {path}", "max_output_tokens": 2 * FILE_TOKENS}),
        ),
        lambda path: Call("exec_command", {"cmd": f"sed -i s/red/green/ {path}"}),
    ),
    "opencode": Worker(
        replace(agents.OPENCODE, arguments=["run", "--pure", TASK]),
        replacing("edit", "filePath", "oldString", "newString"),
    ),
    "qwen": Worker(
        replace(agents.QWEN, arguments=["--approval-mode", "auto-edit", TASK]),
        replacing("edit", "file_path", "old_string", "new_string"),
    ),
}


class SmallServer(Upstream):
    """Keeps only its last prompt, as a server with one slot does."""

    def __init__(self, window: int, reads: list[Call], edit: Call) -> None:
        super().__init__()
        self.RequestHandlerClass = Listing
        self.serve_only_chat()
        self.window, self.reads, self.steps, self.wanted = window, reads, [*reads, None, edit], ""
        self.sizes: list[int] = []
        self.last: list[str] = []
        self.work = self.cuts = self.compactions = self.refusals = 0

    def receive(self, api: Api, body: Json, headers: dict[str, str]) -> tuple[Prompt, Reply]:
        prompt = Prompt(api, {"model": "", **body}, headers, body.get("messages", []))
        if not prompt.history:
            return prompt, Reply("There are no messages.", status=400)
        parts = [json.dumps(body.get("tools", []), separators=(",", ":")), *map(as_read, body["messages"])]
        size = sum(map(tokens, parts))
        if size + (body.get("max_tokens") or body.get("max_completion_tokens") or 1) > self.window:
            self.refusals += 1
            return prompt, Reply(f"This model's maximum context length is {self.window} tokens.", status=400)
        if not body.get("tools") and len(self.sizes) < 2:
            return prompt, Reply("A title", input_tokens=size)
        if self.sizes and not any(message["role"] == "tool" for message in body["messages"][-2:]):
            self.compactions += 1
        if not body.get("tools"):
            return prompt, Reply("Some logs are read.", input_tokens=size)
        cached = len(list(takewhile(bool, map(str.__eq__, parts, self.last))))
        self.cuts += cached < len(self.last)
        self.work += sum(map(tokens, parts[cached:]))
        self.prompts.append(prompt)
        self.last = parts
        self.sizes.append(size)
        return prompt, replace(self.next_reply("\n".join(parts)), input_tokens=size)

    def next_reply(self, text: str) -> Reply:
        step = len(self.sizes) - 1
        if self.wanted not in text:
            self.violations.append(f"request {step} lacks {self.wanted}")
        if step >= len(self.steps):
            return Reply(ANSWER)
        if call := self.steps[step]:
            self.wanted = f"log-{step}-begins" if step < FILES else ""
            return Reply(calls=[call])
        # Qwen Code clears its oldest results by itself, so the one to get back is a later one.
        self.wanted = f"log-{READ_AGAIN}-begins"
        stubs = re.findall(r'read_result\((\{"id":"[^"]+"\})\)', text)
        own = [stub for stub in stubs if self.reads[READ_AGAIN].id in stub]
        return Reply(calls=[Call("read_result", json.loads(own[0]) if own else {})])


def as_read(message: Json) -> str:
    content = message.get("content") or ""
    text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
    calls = (call["function"]["name"] + call["function"]["arguments"] for call in message.get("tool_calls") or [])
    return f"<{message['role']}>{text}{''.join(calls)}"


class Listing(Handler):
    server: SmallServer

    def do_GET(self) -> None:
        body = json.dumps({"data": [{"id": agents.MODEL, "max_model_len": self.server.window}]}).encode()
        self.send_response(200 if self.path == "/v1/models" else 404)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def play(worker: Worker, window: int, program: Path, home: Path, proxy: str) -> tuple[str, list[str]]:
    """The figures, and what went wrong."""
    project = home / "project"
    logs, colour = [project / "logs" / f"{number}.txt" for number in range(FILES)], project / "colour.txt"
    logs[0].parent.mkdir(parents=True)
    for number, path in enumerate(logs):
        path.write_text(log(number))
    colour.write_text("The lighthouse is red.\n")
    server = SmallServer(window, [worker.agent.read(path) for path in [*logs, colour]], worker.edit(colour))
    command = [str(binary()), "wrap", "--upstream", server.url, "--", str(program), *worker.agent.arguments]
    environment = agents.QUIET | {"HOME": str(home), "PATH": os.environ["PATH"]}
    environment |= {"HTTP_PROXY": proxy, "HTTPS_PROXY": proxy}
    try:
        run = subprocess.run(
            command, cwd=project, env=environment, input="", capture_output=True, text=True, timeout=900
        )
    finally:
        server.stop()
    checks = {
        f"the agent did not finish:\n{run.stdout[-500:]}{run.stderr[-1500:]}": not run.returncode
        and ANSWER in run.stdout,
        "the file is not edited": "green" in colour.read_text(),
        f"the server refused {server.refusals} requests": not server.refusals,
        "the gateway refused a request": "failed; the log is" not in run.stderr,
        f"the agent compacted {server.compactions} times": not server.compactions,
    }
    sizes = server.sizes or [0]
    figures = f"opening {sizes[0]}, largest prompt {max(sizes)}, {server.cuts} cuts, {server.work} tokens read"
    return figures, server.violations[:5] + [problem for problem, holds in checks.items() if not holds]


def settings(name: str, catalogues: list[Path]) -> dict[str, str | Json]:
    """The files of an agent's home, with an MCP server for each catalogue."""
    stub = agents.STUB["args"][0]
    servers = {path.stem: {"command": sys.executable, "args": [stub, str(path.resolve())]} for path in catalogues}
    local = {key: {"type": "local", "command": [it["command"], *it["args"]]} for key, it in servers.items()}
    toml = "".join(
        f"mcp_servers.{key}.{member} = {json.dumps(value)}\n"
        for key, server in servers.items()
        for member, value in (server | {"required": True}).items()
    )
    files: dict[str, dict[str, str | Json]] = {
        "claude": {".claude.json": {"mcpServers": servers}},
        "codex": {".codex/config.toml": f"{agents.CODEX_QUIET}tool_output_token_limit = {2 * FILE_TOKENS}\n{toml}"},
        "opencode": {".config/opencode/opencode.json": {"mcp": local}},
        "qwen": {".qwen/settings.json": agents.QWEN_QUIET | {"mcpServers": servers}},
    }
    return files[name]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalogues", type=Path, nargs="*", help="files of Chat tools, each served as an MCP server")
    parser.add_argument("--only", choices=WORKERS, action="append", help="an agent to run; the default is all")
    parser.add_argument("--window", type=int, action="append", help=f"the default is {WINDOWS}")
    parser.add_argument("--packages", type=Path, help="a folder that has them already; the default is to install them")
    options = parser.parse_args()
    packages, has_failed = agents.installed(options.packages), False
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
        for name in options.only or WORKERS:
            worker = WORKERS[name]
            program = min(packages.glob(f"node_modules/{worker.agent.program}"))
            for window in options.window or WINDOWS:
                with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
                    agents.write_files(agents.Scene(worker.agent, settings(name, options.catalogues)), Path(home), "")
                    figures, problems = play(worker, window, program, Path(home).resolve(), proxy)
                print(
                    f"{name} at {window}: {'FAILED' if problems else 'ok'}; {figures}",
                    *problems,
                    sep="\n  ",
                    flush=True,
                )
                has_failed |= bool(problems)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
