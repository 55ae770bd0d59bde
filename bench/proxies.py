"""Starts the upstream and the proxies under test on loopback, and reads their CPU time and memory from /proc."""

import os
import secrets
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

RELEASE = Path(__file__).resolve().parent.parent / "target" / "release"
START_SECONDS = 180

# LiteLLM does not start without a key. Every proxy is sent it, so that all get the same request.
KEY = f"sk-{secrets.token_hex(32)}"

# nginx at its best for this job: kept-alive upstream connections, bodies in memory, no buffering and no log.
NGINX_CONFIG = """
daemon off; worker_processes auto; pid nginx.pid; error_log stderr;
events {{ worker_connections 8192; }}
http {{
  access_log off; client_body_temp_path body; proxy_temp_path proxy;
  client_max_body_size 64m; client_body_buffer_size 16m; keepalive_requests 1000000;
  upstream model {{ server 127.0.0.1:{upstream}; keepalive 64; keepalive_requests 1000000; }}
  server {{
    listen 127.0.0.1:{port};
    location / {{
      proxy_pass http://model; proxy_http_version 1.1; proxy_set_header Connection "";
      proxy_buffering off; proxy_buffer_size 16k; proxy_buffers 8 16k;
    }}
  }}
}}
"""

LITELLM_CONFIG = """
model_list:
  - model_name: whole
    litellm_params: {{ model: openai/whole, api_base: "http://127.0.0.1:{upstream}/v1", api_key: none }}
litellm_settings: {{ telemetry: false }}
"""


@dataclass
class Server:
    """A running process that answers on `port`."""

    port: int
    pid: int

    def family(self) -> list[int]:
        """The process and its children."""
        children = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()
        return [self.pid, *map(int, children)]

    def cpu_seconds(self) -> float:
        """User and system time so far, threads that have ended included."""
        # The id of a process's CPU clock, as clock_getcpuclockid(3) derives it; /proc counts only in 10 ms ticks.
        return sum(time.clock_gettime(~pid << 3 | 2) for pid in self.family())

    def megabytes(self, field: str = "VmRSS") -> float:
        """Resident memory now, or with `VmHWM` at its peak."""
        lines = (line for pid in self.family() for line in Path(f"/proc/{pid}/status").read_text().splitlines())
        return sum(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def running(command: list[str], port: int, folder: Path, env: dict[str, str] | None = None) -> Iterator[Server]:
    """Runs `command`, from when it accepts connections until the block ends."""
    log = folder / f"{port}.log"
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("TOOLGATE_")}
    with log.open("wb") as output:
        process = subprocess.Popen(command, cwd=folder, env=inherited | (env or {}), stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + START_SECONDS
        while not accepts(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise SystemExit(f"{command[0]} did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.05)
        yield Server(port, process.pid)
    finally:
        process.terminate()
        try:
            process.wait(10)
        except subprocess.TimeoutExpired:
            process.kill()


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@dataclass
class Rig:
    """Starts proxies in front of one upstream."""

    folder: Path
    upstream: Server

    @contextmanager
    def toolgate(self, level: str, config: str = "", max_bytes: int | None = None, state: str = "") -> Iterator[Server]:
        """Toolgate with its defaults, the log line for each request included, and a new state file or else `state`.

        Past `max_bytes`, allocating fails.
        """
        port = free_port()
        upstream = f"http://127.0.0.1:{self.upstream.port}"
        command = [str(RELEASE / "toolgate"), "serve", "--upstream", upstream, "--listen", str(port), "--level", level]
        if config:
            (self.folder / f"{port}.yaml").write_text(config)
            command += ["--config", f"{port}.yaml"]
        if max_bytes:
            command = ["prlimit", f"--data={max_bytes}", *command]
        env = {"TOOLGATE_ADMIN__LISTEN": "127.0.0.1:0", "TOOLGATE_SERVER__SHUTDOWN_TIMEOUT": "1s"}
        env["TOOLGATE_STATE__PATH"] = state or str(self.folder / f"{port}.db")
        with running(command, port, self.folder, env) as server:
            yield server

    @contextmanager
    def nginx(self) -> Iterator[Server]:
        port = free_port()
        (self.folder / "nginx.conf").write_text(NGINX_CONFIG.format(port=port, upstream=self.upstream.port))
        program = shutil.which("nginx") or "/usr/sbin/nginx"
        with running([program, "-p", str(self.folder), "-c", "nginx.conf"], port, self.folder) as server:
            yield server

    @contextmanager
    def litellm(self, program: Path) -> Iterator[Server]:
        port = free_port()
        (self.folder / "litellm.yaml").write_text(LITELLM_CONFIG.format(upstream=self.upstream.port))
        command = [str(program), "--config", "litellm.yaml", "--host", "127.0.0.1", "--port", str(port)]
        offline = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True"}
        with running(
            [*command, "--telemetry", "False"], port, self.folder, offline | {"LITELLM_MASTER_KEY": KEY}
        ) as server:
            yield server


@contextmanager
def rig(folder: Path) -> Iterator[Rig]:
    port = free_port()
    with running([str(RELEASE / "examples" / "bench_upstream"), str(port)], port, folder) as upstream:
        yield Rig(folder, upstream)
