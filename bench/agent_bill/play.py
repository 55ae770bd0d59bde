"""Plays the conversations with one client, in a scratch home, with or without a gateway."""

import io
import json
import os
import shutil
import subprocess
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from harness.gateway import serving

from .clients import Client, Setup
from .conversations import CONVERSATIONS, File, Turn, write_project
from .model import Stuck
from .provider import ANSWER, Provider, Request

TURN_SECONDS = 180


@dataclass(frozen=True)
class Run:
    requests: list[Request]
    # The gateway's own `bill.ratio`, if it has one.
    claimed_ratio: float | None

    @property
    def bill(self) -> float:
        return sum(request.cost for request in self.requests)

    @property
    def warm_bill(self) -> float:
        """Without the first conversation, which fills the cache."""
        return sum(request.cost for request in self.requests if request.conversation > 1)


@contextmanager
def _providing() -> Iterator[Provider]:
    with Provider() as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        try:
            yield provider
        finally:
            provider.shutdown()


def _claimed_ratio(gateway_log: str) -> float | None:
    listening = next(line for line in gateway_log.splitlines() if '"message":"listening"' in line)
    url = f"http://{json.loads(listening)['admin']}/api/overview"
    with build_opener(ProxyHandler({})).open(url, timeout=TURN_SECONDS) as response:
        ratio: float | None = (json.load(response).get("bill") or {}).get("ratio")
    return ratio


def _play_turn(client: Client, setup: Setup, provider: Provider, conversation: int, turn: Turn, resumes: bool) -> None:
    command = client.command(setup, turn, resumes)
    if command is None:
        return
    line, environment = command
    environment |= {"HOME": str(setup.project.parent), "PATH": os.environ["PATH"]}
    steps = [step for step in turn.steps if isinstance(step, File) or step.server in setup.servers()]
    calls = [call for step in steps for call in client.calls(step, setup.project)]
    provider.expect(conversation, calls, turn.compacts)
    try:
        ended = subprocess.run(
            line, cwd=setup.project, env=environment, input="", capture_output=True, text=True, timeout=TURN_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise Stuck(f"{turn.text!r}: the client did not end in {TURN_SECONDS} s") from None
    if provider.problems:
        raise Stuck(f"{turn.text!r}: {provider.problems[0]}")
    is_done = (
        not provider.awaits_compaction if turn.compacts else provider.model.has_answered and ANSWER in ended.stdout
    )
    if ended.returncode or not is_done:
        raise Stuck(f"{turn.text!r}: the client did not finish:\n{ended.stdout[-500:]}{ended.stderr[-500:]}")


def play(client: Client, packages: Path, catalogues: list[Path], home: Path, level: str | None) -> Run:
    """With no level there is no gateway. Raises `Stuck` unless the client ran every call and showed every answer."""
    log = io.StringIO()
    with ExitStack() as stack:
        home.mkdir()
        stack.callback(shutil.rmtree, home)
        provider = stack.enter_context(_providing())
        origin = provider.origin
        if level:
            origin = stack.enter_context(serving({"tool_compression": {"level": level}}, f"{origin}/v1", log))
        setup = Setup(packages, catalogues, home / "project", origin)
        write_project(setup.project)
        for number, conversation in enumerate(CONVERSATIONS, start=1):
            for position, turn in enumerate(conversation):
                _play_turn(client, setup, provider, number, turn, resumes=position > 0)
        return Run(provider.requests, _claimed_ratio(log.getvalue()) if level else None)
