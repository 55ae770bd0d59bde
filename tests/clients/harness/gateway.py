"""Runs the real `toolgate serve` on free ports, in a scratch folder."""

import json
import os
import subprocess
import tempfile
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from .reply import Json

PATIENCE_SECONDS = 60


def binary() -> Path:
    path = Path(os.environ.get("TOOLGATE_BIN") or Path(__file__).parents[3] / "target/debug/toolgate")
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing: run `cargo build -p toolgate`, or set TOOLGATE_BIN")
    return path.resolve()


def _follow(lines: Iterable[str], log: TextIO, address: Future[str]) -> None:
    earlier = ""
    for line in lines:
        log.write(line)
        if not address.done():
            earlier += line
            if '"message":"listening"' in line:
                address.set_result(json.loads(line)["client"])
    if not address.done():
        address.set_exception(RuntimeError(f"the gateway did not start:\n{earlier}"))


@contextmanager
def serving(config: Json, upstream_url: str | None, log: TextIO) -> Iterator[str]:
    """Yields the gateway's origin. With no upstream it does a dry run."""
    if upstream_url:
        config = {"providers": {"main": {"base_url": upstream_url}}, **config}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "toolgate.yaml").write_text(json.dumps(config))
        environment = {
            "HOME": folder,
            "TOOLGATE_SERVER__LISTEN": "127.0.0.1:0",
            "TOOLGATE_ADMIN__LISTEN": "127.0.0.1:0",
            "TOOLGATE_LOG__FORMAT": "json",
        }
        command = [str(binary()), "serve", "--config", "toolgate.yaml"]
        with subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.PIPE, text=True) as process:
            address: Future[str] = Future()
            follower = threading.Thread(target=_follow, args=(process.stderr, log, address))
            follower.start()
            try:
                yield f"http://{address.result(PATIENCE_SECONDS)}"
            finally:
                process.kill()
                follower.join()
