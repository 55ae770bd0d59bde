"""Fills a state file to its default size limit, and times the start of `wrap` on it."""

import json
import os
import subprocess
import time
from pathlib import Path

from load import NEW, wrk
from proxies import RELEASE, Rig

# More than the default of `state.max_file_size`.
FILL_BYTES = 600 << 20


def full_file(rig: Rig) -> Path:
    """Stored responses fill it fastest."""
    path = rig.folder / "full.db"
    request = json.dumps({"model": "whole", "input": f"{NEW} " + "A line of a long text. " * 2000})
    with rig.toolgate("medium", "providers: {main: {api: chat}}", state=str(path)) as server:
        sent = 0
        while sent < FILL_BYTES:
            sent += wrk(server, request, 2, 8, "/v1/responses").requests * len(request)
    return path


def start_ms(rig: Rig, state: str) -> float:
    """From the start of `wrap` to that of its client."""
    environment = {"HOME": str(rig.folder), "PATH": os.environ["PATH"], "TOOLGATE_STATE__PATH": state}
    environment["OPENAI_BASE_URL"] = f"http://127.0.0.1:{rig.upstream.port}/v1"
    command = [str(RELEASE / "toolgate"), "wrap", "--", "date", "+%s%N"]
    start = time.time_ns()
    run = subprocess.run(command, cwd=rig.folder, env=environment, check=True, capture_output=True, text=True)
    if state in run.stderr:
        raise SystemExit(run.stderr)
    return (int(run.stdout) - start) / 1e6
