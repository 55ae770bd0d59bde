"""The main job, from the installed wheel and from the installed npm tarballs."""

import json
import os
import signal
import subprocess
import threading
from contextlib import contextmanager, suppress

import pytest
from openai import OpenAI

from harness import catalog
from harness.gateway import PATIENCE_SECONDS
from harness.reply import through_disclosure
from harness.upstream import Upstream


def away_from_the_checkout(folder):
    return {"cwd": folder, "env": {"HOME": str(folder), "PATH": os.environ["PATH"]}, "text": True}


@contextmanager
def serving(toolgate, folder, *flags):
    """Yields the process and its origin."""
    config = {"server": {"listen": "127.0.0.1:0"}, "admin": {"listen": "127.0.0.1:0"}, "log": {"format": "json"}}
    (folder / "toolgate.yaml").write_text(json.dumps(config))
    command = [toolgate, "serve", "--config", "toolgate.yaml", *flags]
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, start_new_session=True, **options, **away_from_the_checkout(folder)) as process:

        def end_all():
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        watchdog = threading.Timer(PATIENCE_SECONDS, end_all)
        watchdog.start()
        try:
            listening = next(line for line in process.stderr if '"message":"listening"' in line)
            yield process, f"http://{json.loads(listening)['client']}"
        finally:
            watchdog.cancel()
            end_all()


def test_a_hidden_tool_is_found_and_called_through_the_gateway(toolgate, tmp_path):
    upstream, task = Upstream(), catalog.generated()
    upstream.script(*through_disclosure(catalog.HIDDEN_CALL))
    with serving(toolgate, tmp_path, "--upstream", upstream.url, "--level", "high") as (_, origin):
        client = OpenAI(base_url=f"{origin}/v1", api_key="test-key", max_retries=0)
        messages = [{"role": "user", "content": task.question}]
        reply = client.chat.completions.create(model="m", messages=messages, tools=task.tools("chat"))
    upstream.stop()
    (call,) = reply.choices[0].message.tool_calls
    assert call.function.name == catalog.HIDDEN_CALL.name
    assert json.loads(call.function.arguments) == catalog.HIDDEN_CALL.arguments
    assert len(upstream.prompts[0].names) < len(task.functions) / 2
    assert upstream.violations == []


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_the_gateway_cleanly_and_leaves_no_process(toolgate, tmp_path, stop):
    with serving(toolgate, tmp_path) as (process, _):
        process.send_signal(stop)
        assert process.wait() == 0
        with pytest.raises(ProcessLookupError):
            os.killpg(process.pid, 0)


def test_input_output_and_status_are_the_binarys(toolgate, tmp_path):
    def run(*arguments, stdin=""):
        return subprocess.run(
            [toolgate, *arguments], input=stdin, capture_output=True, **away_from_the_checkout(tmp_path)
        )

    hook = run("triage", stdin=json.dumps({"tool": {"input": {"command": "ls"}}}))
    assert (hook.returncode, hook.stdout, hook.stderr) == (0, '{"action":"allow"}\n', "")
    mistake = run("no such")
    assert (mistake.returncode, mistake.stdout) == (2, "")
    assert "'no such'" in mistake.stderr
