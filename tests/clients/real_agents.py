#!/usr/bin/env python3
"""Runs the real Claude Code and Codex through the gateway, against a scripted upstream that serves only Chat.

Each agent edits a file and calls a tool of an MCP server that the model was not shown. The agents run in a scratch home
with their telemetry and updates off, and what they send is kept only in memory. Run it with the Python that has
requirements.txt installed.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from harness.gateway import serving
from harness.reply import Call, Json, Reply, through_disclosure
from harness.upstream import Upstream

PACKAGES = ["@anthropic-ai/claude-code@2.1.358", "@openai/codex@0.177.3"]
HERE = Path(__file__).resolve().parent
MCP_SERVER: Json = {"command": sys.executable, "args": ["-m", "harness.mcp_server"], "env": {"PYTHONPATH": str(HERE)}}

# No word of this leads to the MCP tool.
TASK = "Close the ticket in notes.txt, and do what it asks."
TOOL, ARGUMENTS = "mcp__office__restore_webhook", {"record_number": 12}
RESULT = "restore_webhook ran on record 12"
THOUGHT, ANSWER = "I need another tool.", "The ticket is closed."
FULL = "request (260000 tokens) exceeds the available context size (250000 tokens), try increasing it"
SUMMARY = "<summary>The file is edited, and its request is still to be done.</summary>"

Command = tuple[list[str], dict[str, str]]


@dataclass
class Scene:
    # From the folder of packages and the gateway's origin.
    agent: Callable[[Path, str], Command]
    # From the file to edit.
    script: Callable[[Path], list[Reply]]
    config: Json = field(default_factory=lambda: {"tool_compression": {"level": "high"}})
    # How often the agent itself changes what it sent before, by loading a tool or by compacting.
    prefix_changes: int = 0


def claude_code(own_search: bool = False) -> Callable[[Path, str], Command]:
    def command(packages: Path, origin: str) -> Command:
        program = next(packages.glob("node_modules/@anthropic-ai/claude-code-*/claude"))
        servers = json.dumps({"mcpServers": {"office": MCP_SERVER}})
        options = ["--model", "open-model", "--mcp-config", servers, "--allowedTools", "Read,Edit,mcp__office"]
        switches = ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_ERROR_REPORTING"]
        environment = dict.fromkeys([*switches, "DISABLE_AUTOUPDATER"], "1")
        environment |= {"ANTHROPIC_BASE_URL": origin, "ANTHROPIC_API_KEY": "test-key"}
        return [str(program), "-p", TASK, *options], environment | {"ENABLE_TOOL_SEARCH": json.dumps(own_search)}

    return command


def codex(model: str) -> Callable[[Path, str], Command]:
    def command(packages: Path, origin: str) -> Command:
        provider = {"name": "Toolgate", "base_url": f"{origin}/v1", "env_key": "TEST_KEY", "wire_api": "responses"}
        server = {"command": sys.executable, "args": MCP_SERVER["args"], "cwd": str(HERE), "required": True}
        server |= {"startup_timeout_sec": 60, "default_tools_approval_mode": "approve"}
        settings: Json = {"model_provider": "toolgate", "otel.metrics_exporter": "none"}
        settings |= dict.fromkeys(["analytics.enabled", "feedback.enabled", "check_for_update_on_startup"], False)
        settings |= dict.fromkeys(["features.plugins", "features.apps"], False)
        settings |= {f"model_providers.toolgate.{key}": value for key, value in provider.items()}
        settings |= {f"mcp_servers.office.{key}": value for key, value in server.items()}
        options = [f"--config={key}={json.dumps(value)}" for key, value in settings.items()]
        options += ["--skip-git-repo-check", "--sandbox", "workspace-write", "--model", model]
        return [str(packages / "node_modules/.bin/codex"), "exec", *options, TASK], {"TEST_KEY": "test-key"}

    return command


def calling(name: str, **arguments: object) -> Reply:
    return Reply(calls=[Call(name, arguments)], thinking=THOUGHT)


def read_and_edit(notes: Path) -> list[Reply]:
    edit = calling("Edit", file_path=str(notes), old_string="open", new_string="closed")
    return [calling("Read", file_path=str(notes)), edit]


def shell_edit(notes: Path) -> list[Reply]:
    return [calling("exec_command", cmd=f"echo 'ticket: closed' > {notes.name}")]


def patch(notes: Path) -> list[Reply]:
    lines = [f"*** Update File: {notes.name}", "@@", "-ticket: open", "+ticket: closed"]
    return [calling("apply_patch", input="\n".join(["*** Begin Patch", *lines, "*** End Patch"]))]


def find_and_call() -> list[Reply]:
    find, call = through_disclosure(Call(TOOL, ARGUMENTS), THOUGHT)
    find.calls[0].arguments = {"query": "restore webhook"}
    return [find, call]


def as_text(replies: list[Reply]) -> list[Reply]:
    """The same calls from a model that writes them as text, and so needs no `call_tool`."""
    calls = [reply.calls[0] for reply in replies]
    written = [it.arguments if it.name == "call_tool" else {"name": it.name, "arguments": it.arguments} for it in calls]
    return [Reply(f"<tool_call>\n{json.dumps(call)}\n</tool_call>") for call in written]


MEDIUM: Json = {"tool_compression": {"level": "medium"}}
TEXT: Json = {
    "tool_compression": {"level": "high"},
    "model_groups": {"text": {"models": ["*"], "tool_format": "prompt"}},
}

SCENES = {
    "claude": Scene(claude_code(), lambda notes: read_and_edit(notes) + find_and_call()),
    "claude-text": Scene(claude_code(), lambda notes: as_text(read_and_edit(notes) + find_and_call()), TEXT),
    "claude-own-search": Scene(
        claude_code(own_search=True),
        lambda notes: [
            *read_and_edit(notes),
            calling("ToolSearch", query=f"select:{TOOL}"),
            calling(TOOL, **ARGUMENTS),
        ],
        MEDIUM,
        prefix_changes=1,
    ),
    "claude-full-context": Scene(
        claude_code(),
        lambda notes: [*read_and_edit(notes), Reply(FULL, status=400), Reply(SUMMARY), *find_and_call()],
        prefix_changes=2,
    ),
    "codex": Scene(codex("open-model"), lambda notes: shell_edit(notes) + find_and_call()),
    "codex-text": Scene(codex("open-model"), lambda notes: as_text(shell_edit(notes) + find_and_call()), TEXT),
    # Under this name Codex has the freeform apply_patch, and its own tool search.
    "codex-own-search": Scene(
        codex("gpt-5.5"),
        lambda notes: [*patch(notes), calling("tool_search", query="restore webhook"), calling(TOOL, **ARGUMENTS)],
        MEDIUM,
        prefix_changes=1,
    ),
}


def play(scene: Scene, packages: Path, home: Path) -> list[str]:
    """What went wrong."""
    notes = home / "project" / "notes.txt"
    notes.parent.mkdir()
    notes.write_text("ticket: open\n")
    upstream, log = Upstream(), io.StringIO()
    upstream.serve_only_chat()
    upstream.allowed_prefix_changes = scene.prefix_changes
    upstream.script(*scene.script(notes), Reply(ANSWER))
    providers = {"main": {"base_url": upstream.url, "api": "chat"}}
    try:
        with serving({**scene.config, "providers": providers}, None, log) as origin:
            command, environment = scene.agent(packages, origin)
            environment |= {"HOME": str(home), "PATH": os.environ["PATH"]}
            run = subprocess.run(
                command, cwd=notes.parent, env=environment, input="", capture_output=True, text=True, timeout=180
            )
    finally:
        upstream.stop()
    if not upstream.prompts:
        return [f"no request arrived:\n{run.stdout}{run.stderr}{log.getvalue()}"]
    first, last = upstream.prompts[0], upstream.prompts[-1]
    checks = {
        f"the agent did not finish:\n{run.stdout}{run.stderr[-2000:]}": run.returncode == 0 and ANSWER in run.stdout,
        "the script was not played to its end": not upstream.replies,
        "the file was not edited": notes.read_text() == "ticket: closed\n",
        "the MCP tool was not hidden": TOOL not in first.names and "Restore one webhook" not in json.dumps(first.body),
        "the MCP tool's result did not reach the model": RESULT in json.dumps(last.history),
    }
    return upstream.violations + [problem for problem, holds in checks.items() if not holds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=SCENES, action="append", help="a scene to play; the default is all")
    parser.add_argument("--packages", type=Path, default=HERE.parents[1] / "target/agents", help="where npm installs")
    options = parser.parse_args()
    packages = options.packages.resolve()
    install = ["npm", "install", "--prefix", str(packages), "--ignore-scripts", "--no-audit", "--no-fund", "--silent"]
    subprocess.run([*install, *PACKAGES], check=True)
    has_failed = False
    for name in options.only or SCENES:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
            problems = play(SCENES[name], packages, Path(home).resolve())
        print(f"{name}: {'FAILED' if problems else 'ok'}", *problems, sep="\n  ", flush=True)
        has_failed |= bool(problems)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
