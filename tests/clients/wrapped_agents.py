#!/usr/bin/env python3
"""Runs the real Claude Code, Codex, opencode and Qwen Code under `toolgate wrap`, against a scripted upstream.

Each agent is run with an upstream and a key or login in its own settings, and with `--upstream` on a server that has
only Chat Completions. It reads a file there and answers. Claude Code and Codex also have a session with a hidden round,
and resume it under a new `wrap`, where they must read all of it from a simulated cache.

The agents run in a scratch home, behind a proxy that refuses
every connection, and what they send is kept only in memory. Qwen Code needs Node 22.
"""

import argparse
import base64
import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "bench"))

from agent_bill import mcp_stub
from agent_bill.cache import STEP_TOKENS, Cache, Usage
from agent_bill.context import Context

from harness.gateway import binary
from harness.prompt import Api, Prompt
from harness.reply import Call, Json, Reply
from harness.upstream import Handler, Upstream
from real_agents import PACKAGES

MORE_PACKAGES = ["opencode-ai@1.19.5", "@qwen-code/qwen-code@0.24.4"]
MODEL, KEY = "open-model", "made-up-key"
ELSEWHERE = "http://127.0.0.1:9"
TASK, NOTE, ANSWER = "Read notes.txt", "The lighthouse is painted green.", "I have read the note."

QUIET = dict.fromkeys(["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER"], "1")
QUIET |= {f"OPENCODE_DISABLE_{it}": "1" for it in ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"]}
QUIET |= {"npm_config_offline": "true"}
CODEX_QUIET = """
check_for_update_on_startup = false
analytics.enabled = false
otel.metrics_exporter = "none"
features = {plugins = false, apps = false}
"""
QWEN_QUIET: Json = {"privacy": {"usageStatisticsEnabled": False}, "memory": {"enableManagedAutoMemory": False}}


class Provider(Upstream):
    """Also lists a model, and answers outside its script what agents ask on the side, such as titles."""

    def __init__(self) -> None:
        super().__init__()
        self.RequestHandlerClass = Listing

    def receive(self, api: Api, body: Json, headers: dict[str, str]) -> tuple[Prompt, Reply]:
        if not body.get("tools"):
            return Prompt(api, body, headers, []), Reply("A title")
        return super().receive(api, body, headers)


class Listing(Handler):
    def do_GET(self) -> None:
        if self.path != "/v1/models":
            self.send_error(404)
            return
        body = json.dumps({"data": [{"id": MODEL, "max_model_len": 131072}]}).encode()
        self.send_response(200)
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@dataclass
class Agent:
    program: str
    arguments: list[str]
    # From the file's path.
    read: Callable[[Path], Call]


CLAUDE = Agent("@anthropic-ai/claude-code-*/claude", ["-p", TASK], lambda it: Call("Read", {"file_path": str(it)}))
CODEX = Agent(
    ".bin/codex", ["exec", "--skip-git-repo-check", TASK], lambda it: Call("exec_command", {"cmd": f"cat {it.name}"})
)
OPENCODE = Agent("opencode-*-*/bin/opencode", ["run", "--pure", TASK], lambda it: Call("read", {"filePath": str(it)}))
QWEN = Agent(".bin/qwen", [TASK], lambda it: Call("read_file", {"file_path": str(it)}))


@dataclass
class Scene:
    agent: Agent
    # The files of its home, in which ORIGIN stands for the upstream's.
    files: dict[str, str | Json] = field(default_factory=dict)
    # The key or token that must reach the upstream. With none, the agent is put on it with `--upstream`.
    credential: str | None = None


def token(claims: Json) -> str:
    parts = [base64.urlsafe_b64encode(json.dumps(it).encode()).decode().rstrip("=") for it in [{"alg": "none"}, claims]]
    return ".".join([*parts, "unsigned"])


CHATGPT_TOKEN = token({"exp": 4_000_000_000, "https://api.openai.com/auth": {"chatgpt_account_id": "account"}})
CHATGPT_LOGIN: Json = {
    "auth_mode": "chatgpt",
    "tokens": {"id_token": CHATGPT_TOKEN, "access_token": CHATGPT_TOKEN, "refresh_token": "-", "account_id": "account"},
    "last_refresh": datetime.now(UTC).isoformat(),
}
CLAUDE_LOGIN: Json = {
    "claudeAiOauth": {"accessToken": "made-up-login", "expiresAt": 4_000_000_000_000, "scopes": ["user:inference"]}
}
CODEX_PROVIDER = f"""
model = "{MODEL}"
model_provider = "team"
model_providers.team = {{name = "Team", base_url = "ORIGIN/v1", experimental_bearer_token = "{KEY}"}}
"""
CODEX_BUILT_IN = f"""
model = "{MODEL}"
openai_base_url = "ORIGIN/v1"
chatgpt_base_url = "ORIGIN/backend-api/"
"""


def catalogue_entry(name: str, **more: object) -> Json:
    limit = {"context": 131072, "output": 4096}
    flags = {"attachment": False, "reasoning": False, "temperature": True, "tool_call": True}
    return {name: {"id": name, "name": name, "release_date": "2026-01-01", "limit": limit, **flags, **more}}


SCENES = {
    "claude-key": Scene(
        CLAUDE, {".claude/settings.json": {"env": {"ANTHROPIC_BASE_URL": "ORIGIN", "ANTHROPIC_API_KEY": KEY}}}, KEY
    ),
    "claude-login": Scene(
        CLAUDE,
        {".claude/settings.json": {"env": {"ANTHROPIC_BASE_URL": "ORIGIN"}}, ".claude/.credentials.json": CLAUDE_LOGIN},
        "made-up-login",
    ),
    "claude-moved": Scene(
        CLAUDE, {".claude/settings.json": {"env": {"ANTHROPIC_BASE_URL": ELSEWHERE, "ANTHROPIC_API_KEY": KEY}}}
    ),
    "claude-local": Scene(CLAUDE, {".claude/.credentials.json": CLAUDE_LOGIN}),
    "codex-key": Scene(CODEX, {".codex/config.toml": CODEX_QUIET + CODEX_PROVIDER}, KEY),
    "codex-login": Scene(
        CODEX, {".codex/config.toml": CODEX_QUIET + CODEX_BUILT_IN, ".codex/auth.json": CHATGPT_LOGIN}, CHATGPT_TOKEN
    ),
    "codex-moved": Scene(CODEX, {".codex/config.toml": CODEX_QUIET + CODEX_PROVIDER.replace("ORIGIN", ELSEWHERE)}),
    "codex-local": Scene(CODEX, {".codex/config.toml": CODEX_QUIET}),
    "opencode-key": Scene(
        OPENCODE,
        {
            ".config/opencode/opencode.json": {
                "$schema": "https://opencode.ai/config.json",
                "model": f"team/{MODEL}",
                "provider": {"team": {"options": {"baseURL": "ORIGIN/v1", "apiKey": KEY}, "models": {MODEL: {}}}},
            }
        },
        KEY,
    ),
    # A provider from its catalogue, whose models have an API and an address each.
    "opencode-catalogue": Scene(
        OPENCODE,
        {
            ".config/opencode/opencode.json": {"$schema": "https://opencode.ai/config.json", "model": f"mixed/{MODEL}"},
            ".local/share/opencode/auth.json": {"mixed": {"type": "api", "key": KEY}},
            ".cache/opencode/models.json": {
                "mixed": {
                    **{"id": "mixed", "name": "Mixed", "env": [], "npm": "@ai-sdk/openai-compatible"},
                    "api": "ORIGIN/elsewhere",
                    "models": catalogue_entry("other")
                    | catalogue_entry(MODEL, provider={"npm": "@ai-sdk/anthropic", "api": "ORIGIN/v1"}),
                }
            },
        },
        KEY,
    ),
    "opencode-local": Scene(OPENCODE),
    "qwen-key": Scene(
        QWEN,
        {
            ".qwen/settings.json": {
                **QWEN_QUIET,
                "env": {"TEAM_KEY": KEY},
                "security": {"auth": {"selectedType": "openai"}},
                "model": {"name": MODEL},
                "modelProviders": {"openai": [{"id": MODEL, "envKey": "TEAM_KEY", "baseUrl": "ORIGIN/v1"}]},
            }
        },
        KEY,
    ),
    "qwen-dotenv": Scene(
        QWEN,
        {
            ".qwen/settings.json": QWEN_QUIET,
            ".qwen/.env": f"OPENAI_API_KEY={KEY}\nOPENAI_MODEL={MODEL}\nOPENAI_BASE_URL=ORIGIN/v1\n",
        },
        KEY,
    ),
    "qwen-moved": Scene(
        QWEN,
        {".qwen/settings.json": QWEN_QUIET, ".qwen/.env": f"OPENAI_API_KEY={KEY}\nOPENAI_BASE_URL={ELSEWHERE}/v1\n"},
    ),
    "qwen-local": Scene(QWEN, {".qwen/settings.json": QWEN_QUIET}),
}


def write_files(scene: Scene, home: Path, origin: str) -> dict[Path, str]:
    files = {home / name: it if isinstance(it, str) else json.dumps(it) for name, it in scene.files.items()}
    files = {path: text.replace("ORIGIN", origin) for path, text in files.items()}
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return files


def is_kept(path: Path, text: str) -> bool:
    """Qwen Code adds a version to its settings by itself."""
    if path.suffix != ".json":
        return path.read_text() == text
    return bool({**json.loads(path.read_text()), "$version": 0} == {**json.loads(text), "$version": 0})


def play(scene: Scene, packages: Path, home: Path, proxy: str) -> list[str]:
    """What went wrong."""
    notes = home / "project" / "notes.txt"
    notes.parent.mkdir()
    notes.write_text(NOTE)
    upstream = Provider()
    upstream.script(Reply(calls=[scene.agent.read(notes)]), Reply(ANSWER))
    files = write_files(scene, home, upstream.url.removesuffix("/v1"))
    command = [str(binary()), "wrap"]
    if not scene.credential:
        upstream.serve_only_chat()
        command += ["--upstream", upstream.url]
    command += ["--", str(min(packages.glob(f"node_modules/{scene.agent.program}"))), *scene.agent.arguments]
    environment = QUIET | {"HOME": str(home), "PATH": os.environ["PATH"], "HTTP_PROXY": proxy, "HTTPS_PROXY": proxy}
    try:
        run = subprocess.run(
            command, cwd=notes.parent, env=environment, input="", capture_output=True, text=True, timeout=180
        )
    finally:
        upstream.stop()
    if not upstream.prompts:
        return [f"no request arrived:\n{run.stdout}{run.stderr[-3000:]}"]
    first, last = upstream.prompts[0], upstream.prompts[-1]
    sent = first.headers.get("authorization", "") + first.headers.get("x-api-key", "")
    checks = {
        f"the agent did not finish:\n{run.stdout}{run.stderr[-2000:]}": run.returncode == 0 and ANSWER in run.stdout,
        "the file did not reach the model": NOTE in json.dumps(last.history),
        f"there is no bill:\n{run.stderr[-500:]}": "with Toolgate and an estimated" in run.stderr,
        "a request failed": "failed; the log is" not in run.stderr,
        "its key or login did not arrive": not scene.credential or scene.credential in sent,
        "another server's key or login arrived": bool(scene.credential) or "made-up" not in sent,
        "it is not on the server's model": bool(scene.credential) or first.body["model"] == MODEL,
        "one of its files was changed": all(is_kept(path, text) for path, text in files.items()),
    }
    return upstream.violations + [problem for problem, holds in checks.items() if not holds]


@dataclass
class Session:
    agent: Agent
    files: dict[str, str | Json]
    resume: list[str]
    # The files that change between the two runs.
    renewed: dict[str, str | Json] = field(default_factory=dict)


def claude_login(number: int) -> Json:
    return {"claudeAiOauth": CLAUDE_LOGIN["claudeAiOauth"] | {"accessToken": f"sk-ant-oat01-made-up-{number}"}}


def chatgpt_login(number: int) -> Json:
    renewed = token({"exp": 4_000_000_000 + number, "https://api.openai.com/auth": {"chatgpt_account_id": "account"}})
    return CHATGPT_LOGIN | {"tokens": CHATGPT_LOGIN["tokens"] | {"access_token": renewed}}


# Enough tools that hiding them pays.
HARBOUR = [
    {
        "function": {
            "name": f"{verb}_{thing}",
            "description": f"Has the crew {verb} one {thing} of the harbour, and returns the entry in their log.",
            "parameters": {
                "type": "object",
                "properties": {
                    it: {"type": "string", "description": f"The {it} under which the {thing} is booked for this job."}
                    for it in ["number", "berth", "shift", "crew", "order"]
                },
            },
        }
    }
    for verb in ["paint", "inspect", "move", "repair", "weigh", "clean", "lock", "survey"]
    for thing in ["buoy", "crane", "barge", "pump", "anchor", "winch", "ferry", "pier", "gate", "tank"]
]
STUB = {"command": sys.executable, "args": [mcp_stub.__file__, "../harbour.json"]}
CLAUDE_STUB: dict[str, str | Json] = {".claude.json": {"mcpServers": {"harbour": STUB}}}
CLAUDE_ENV = {"ANTHROPIC_BASE_URL": "ORIGIN", "ENABLE_TOOL_SEARCH": "false"}
CODEX_STUB = "".join(
    f"mcp_servers.harbour.{key} = {json.dumps(it)}\n" for key, it in (STUB | {"required": True}).items()
)
CLAUDE_RESUME = ["--continue", "-p", "Go on"]
CODEX_RESUME = ["exec", "resume", "--last", "--skip-git-repo-check", "Go on"]

SESSIONS = {
    "claude-resume": Session(
        CLAUDE, CLAUDE_STUB | {".claude/settings.json": {"env": CLAUDE_ENV | {"ANTHROPIC_API_KEY": KEY}}}, CLAUDE_RESUME
    ),
    "claude-resume-login": Session(
        CLAUDE,
        CLAUDE_STUB | {".claude/settings.json": {"env": CLAUDE_ENV}, ".claude/.credentials.json": claude_login(1)},
        CLAUDE_RESUME,
        {".claude/.credentials.json": claude_login(2)},
    ),
    "codex-resume": Session(CODEX, {".codex/config.toml": CODEX_QUIET + CODEX_PROVIDER + CODEX_STUB}, CODEX_RESUME),
    "codex-resume-login": Session(
        CODEX,
        {".codex/config.toml": CODEX_QUIET + CODEX_BUILT_IN + CODEX_STUB, ".codex/auth.json": chatgpt_login(1)},
        CODEX_RESUME,
        {".codex/auth.json": chatgpt_login(2)},
    ),
}


def cached(cache: Cache, prompt: Prompt) -> Usage:
    """What the cache makes of a prompt, with four characters for a token."""
    blocks = Context.of(prompt).blocks
    tokens = [tuple(hash((it.role, it.text[at : at + 4])) for at in range(0, len(it.text), 4)) for it in blocks]
    if prompt.api != "messages":
        return cache.automatic(tokens)
    return cache.marked(tokens, [position for position, it in enumerate(blocks) if it.is_marked])


def resume(session: Session, packages: Path, home: Path, proxy: str) -> list[str]:
    """What went wrong."""
    notes = home / "project" / "notes.txt"
    notes.parent.mkdir()
    notes.write_text(NOTE)
    (home / "harbour.json").write_text(json.dumps(HARBOUR))
    upstream, search = Provider(), Call("find_tools", {"query": "weigh a barge"})
    # The simulated cache judges the prefix, since it knows what a provider leaves out of it.
    upstream.allowed_prefix_changes = sys.maxsize
    upstream.script(Reply(calls=[search]), Reply(calls=[session.agent.read(notes)]), Reply(ANSWER), Reply(ANSWER))
    program = str(min(packages.glob(f"node_modules/{session.agent.program}")))
    environment = QUIET | {"HOME": str(home), "PATH": os.environ["PATH"], "HTTP_PROXY": proxy, "HTTPS_PROXY": proxy}
    try:
        for files, arguments in [(session.files, session.agent.arguments), (session.renewed, session.resume)]:
            write_files(Scene(session.agent, files), home, upstream.url.removesuffix("/v1"))
            command = [str(binary()), "wrap", "--", program, *arguments]
            run = subprocess.run(
                command, cwd=notes.parent, env=environment, input="", capture_output=True, text=True, timeout=180
            )
            if run.returncode or ANSWER not in run.stdout:
                return [*upstream.violations, f"the agent did not finish:\n{run.stdout}{run.stderr[-2000:]}"]
    finally:
        upstream.stop()
    cache = Cache()
    *_, before, after = (cached(cache, prompt) for prompt in upstream.prompts)
    *_, last, resumed = upstream.prompts
    whole = before.read + before.written if resumed.api == "messages" else before.total - before.total % STEP_TOKENS
    is_renewed = last.headers.get("authorization") != resumed.headers.get("authorization")
    checks = {
        "the hidden round was not put back": search.id in json.dumps(resumed.history),
        f"it read {after.read} tokens from the cache, of {whole}": after.read >= whole > 0,
        "its login was not renewed": is_renewed or not session.renewed,
    }
    return upstream.violations + [problem for problem, holds in checks.items() if not holds]


def installed(given: Path | None) -> Path:
    """The folder that has the agents. They are installed unless one is `given`."""
    packages = (given or Path(__file__).parents[2] / "target/agents").resolve()
    if not given:
        flags = ["--prefix", str(packages), "--ignore-scripts", "--no-audit", "--no-fund", "--silent"]
        subprocess.run(["npm", "install", *flags, *PACKAGES, *MORE_PACKAGES], check=True)
    return packages


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", choices=[*SCENES, *SESSIONS], action="append", help="a scene to play; the default is all"
    )
    parser.add_argument("--packages", type=Path, help="a folder that has them already; the default is to install them")
    options = parser.parse_args()
    packages = installed(options.packages)
    has_failed = False
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name in options.only or [*SCENES, *SESSIONS]:
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
                proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
                place = packages, Path(home).resolve(), proxy
                problems = play(SCENES[name], *place) if name in SCENES else resume(SESSIONS[name], *place)
            print(f"{name}: {'FAILED' if problems else 'ok'}", *problems, sep="\n  ", flush=True)
            has_failed |= bool(problems)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
