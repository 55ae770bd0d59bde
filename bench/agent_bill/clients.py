"""How each client is installed and started, and how a model calls a tool in it."""

import json
import subprocess
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from harness.reply import Json

from . import mcp_stub
from .conversations import File, Mcp, Step, Turn
from .model import Wanted

PACKAGES = ["@anthropic-ai/claude-code@2.1.358", "@openai/codex@0.177.3", "opencode-ai@1.19.5"]
KEY = "made-up-key"

# A command line, and what it adds to an empty environment.
Command = tuple[list[str], dict[str, str]]


def install(packages: Path) -> None:
    options = ["--prefix", str(packages), "--ignore-scripts", "--no-audit", "--no-fund", "--silent"]
    subprocess.run(["npm", "install", *options, *PACKAGES], check=True)


@dataclass(frozen=True)
class Setup:
    packages: Path
    catalogues: list[Path]
    project: Path
    # The gateway's, or the provider's.
    origin: str

    def program(self, pattern: str) -> str:
        return str(min(self.packages.glob(f"node_modules/{pattern}")))

    def servers(self) -> dict[str, Json]:
        return {it.stem: {"command": sys.executable, "args": [mcp_stub.__file__, str(it)]} for it in self.catalogues}


def proof(step: Step) -> str:
    """What the step's result holds if the client made the call as it was meant."""
    return step.last_line if isinstance(step, File) else mcp_stub.receipt(step.server, step.tool, step.arguments)


@dataclass(frozen=True)
class Client(ABC):
    title: str

    @abstractmethod
    def command(self, setup: Setup, turn: Turn, resumes: bool) -> Command | None:
        """None for a turn that the client cannot be given from its command line."""

    @abstractmethod
    def calls(self, step: Step, project: Path) -> list[Wanted]:
        """The calls that a step takes with no gateway."""


@dataclass(frozen=True)
class ClaudeCode(Client):
    own_search: bool

    def command(self, setup: Setup, turn: Turn, resumes: bool) -> Command:
        allowed = ["Read", "Bash(cat:*)", *(f"mcp__{name}" for name in setup.servers())]
        line = [setup.program("@anthropic-ai/claude-code-*/claude"), "-p", "/compact" if turn.compacts else turn.text]
        line += ["--mcp-config", json.dumps({"mcpServers": setup.servers()}), "--allowedTools", ",".join(allowed)]
        line += ["--continue"] if resumes else []
        switches = ["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY", "DISABLE_ERROR_REPORTING"]
        environment = dict.fromkeys([*switches, "DISABLE_AUTOUPDATER"], "1")
        environment |= {"ANTHROPIC_BASE_URL": setup.origin, "ANTHROPIC_API_KEY": KEY}
        environment |= {} if self.own_search else {"ENABLE_TOOL_SEARCH": "false"}
        return line, environment

    def calls(self, step: Step, project: Path) -> list[Wanted]:
        if isinstance(step, File) and step.by_shell:
            return [Wanted("Bash", {"command": f"cat {step.name}"}, proof(step))]
        if isinstance(step, File):
            return [Wanted("Read", {"file_path": str(project / step.name)}, proof(step))]
        name = f"mcp__{step.server}__{step.tool}"
        search = [Wanted("ToolSearch", {"query": f"select:{name}"}, name)] if self.own_search else []
        return [*search, Wanted(name, step.arguments, proof(step))]


@dataclass(frozen=True)
class Codex(Client):
    # With its default model, Codex has the model reach the shell and MCP tools from JavaScript.
    model: str | None

    def command(self, setup: Setup, turn: Turn, resumes: bool) -> Command:
        provider = {"name": "Bench", "base_url": f"{setup.origin}/v1", "env_key": "BENCH_KEY"}
        settings: Json = {"model_provider": "bench", "otel.metrics_exporter": "none"}
        settings |= {f"model_providers.bench.{key}": value for key, value in provider.items()}
        for switch in ["analytics.enabled", "feedback.enabled", "features.plugins", "features.apps"]:
            settings[switch] = False
        settings["check_for_update_on_startup"] = False
        for name, server in setup.servers().items():
            server |= {"required": True, "startup_timeout_sec": 60, "default_tools_approval_mode": "approve"}
            settings |= {f"mcp_servers.{name}.{key}": value for key, value in server.items()}
        if self.model:
            settings["model"] = self.model
        if turn.compacts:
            settings["model_auto_compact_token_limit"] = 1000
        line = [setup.program(".bin/codex"), "exec", *(["resume", "--last"] if resumes else [])]
        line += [f"--config={key}={json.dumps(value)}" for key, value in settings.items()]
        return [*line, "--skip-git-repo-check", turn.text], {"BENCH_KEY": KEY}

    def calls(self, step: Step, project: Path) -> list[Wanted]:
        if isinstance(step, Mcp):
            call = Wanted(step.tool, step.arguments, proof(step), f"mcp__{step.server}")
        else:
            call = Wanted("exec_command", {"cmd": f"cat {step.name}", "login": False}, proof(step))
        if self.model:
            return [call]
        name = call.full_name
        look_up = Wanted("exec", f'text(ALL_TOOLS.filter(tool => tool.name === "{name}"))', name, "functions")
        run = Wanted("exec", f"text(await tools.{name}({json.dumps(call.arguments)}))", call.proof, "functions")
        return [look_up, run] if isinstance(step, Mcp) else [run]


@dataclass(frozen=True)
class Opencode(Client):
    def command(self, setup: Setup, turn: Turn, resumes: bool) -> Command | None:
        if turn.compacts:
            return None
        options = {"baseURL": f"{setup.origin}/v1", "apiKey": KEY}
        provider = {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"open-model": {}}}
        servers = {
            name: {"type": "local", "command": [server["command"], *server["args"]], "timeout": 60_000}
            for name, server in setup.servers().items()
        }
        config: Json = {"provider": {"bench": provider}, "enabled_providers": ["bench"], "model": "bench/open-model"}
        config |= {"mcp": servers, "autoupdate": False, "share": "disabled"}
        switches = ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"]
        environment = {f"OPENCODE_DISABLE_{switch}": "1" for switch in switches}
        environment |= {"OPENCODE_CONFIG_CONTENT": json.dumps(config), "npm_config_offline": "true"}
        line = [setup.program("opencode-*-*/bin/opencode"), "run", "--pure", *(["--continue"] if resumes else [])]
        # As one argument, the text would be sent in quotes.
        return [*line, *turn.text.split()], environment

    def calls(self, step: Step, project: Path) -> list[Wanted]:
        if isinstance(step, Mcp):
            return [Wanted(f"{step.server}_{step.tool}", step.arguments, proof(step))]
        if step.by_shell:
            return [Wanted("bash", {"command": f"cat {step.name}"}, proof(step))]
        return [Wanted("read", {"filePath": str(project / step.name)}, proof(step))]


CLIENTS: dict[str, Client] = {
    "claude": ClaudeCode("Claude Code", own_search=True),
    "claude-no-search": ClaudeCode("Claude Code, its tool search off", own_search=False),
    "codex-unknown": Codex("Codex, a model that it does not know", "open-model"),
    "codex": Codex("Codex, its default model", None),
    "opencode": Opencode("opencode"),
}
