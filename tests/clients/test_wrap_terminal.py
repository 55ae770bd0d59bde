"""`toolgate wrap` under a real terminal and a shell with job control, and under a supervisor that has neither."""

import os
import pty
import re
import select
import shlex
import signal
import subprocess
import sys
import time
from http.client import HTTPConnection

import pytest

from harness.gateway import PATIENCE_SECONDS, binary

# Counts interrupts, and obeys a word a line.
CLIENT = """
import os, signal, sys
interrupts = []
signal.signal(signal.SIGINT, lambda *_: (interrupts.append(1), os.write(1, b"interrupted\\n")))
signal.signal(signal.SIGUSR1, lambda *_: os.write(1, b"counted %d\\n" % len(interrupts)))
print("ready", os.getppid(), os.isatty(0) and os.isatty(1), flush=True)
for line in sys.stdin:
    if line == "suspend\\n":
        os.kill(os.getpid(), signal.SIGSTOP)
    elif line == "quit\\n":
        sys.exit(5)
    print("did", line, flush=True)
"""


class Terminal:
    def __init__(self, command, home):
        self.pid, self.descriptor = pty.fork()
        if self.pid == 0:
            os.execvpe(command[0], command, {"PATH": os.environ["PATH"], "HOME": str(home), "TERM": "dumb"})
        self.unread = ""

    def type(self, keys):
        os.write(self.descriptor, keys.encode())

    def expect(self, pattern):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (found := re.search(pattern, self.unread)):
            assert select.select([self.descriptor], [], [], max(deadline - time.monotonic(), 0))[0], self.unread
            self.unread += os.read(self.descriptor, 4096).decode()
        self.unread = self.unread[found.end() :]
        return found

    def hang_up(self):
        os.close(self.descriptor)
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


@pytest.fixture(autouse=True)
def no_ignored_signals():
    """Tests run in the background or under `nohup` would pass theirs on to the client."""
    ignored = [it for it in (signal.SIGHUP, signal.SIGINT, signal.SIGTSTP) if signal.getsignal(it) == signal.SIG_IGN]
    for it in ignored:
        signal.signal(it, signal.SIG_DFL)
    yield
    for it in ignored:
        signal.signal(it, signal.SIG_IGN)


@pytest.fixture
def wrap(tmp_path):
    (tmp_path / "client.py").write_text(CLIENT)
    return [str(binary()), "wrap", "--", sys.executable, str(tmp_path / "client.py")]


@pytest.fixture
def shell(wrap, tmp_path):
    terminal = Terminal(["bash", "--norc", "-i"], tmp_path)
    terminal.type(shlex.join(wrap) + "\n")
    terminal.expect("dashboard at http://127.0.0.1")
    terminal.wrap = int(terminal.expect(r"ready (\d+) True")[1])
    yield terminal
    terminal.hang_up()


def test_an_interrupt_reaches_the_client_once_from_the_keyboard_or_from_a_process(shell):
    for count, interrupt in enumerate([lambda: shell.type("\x03"), lambda: os.kill(shell.wrap, signal.SIGINT)], 1):
        interrupt()
        shell.expect("interrupted")
        # This is passed on after any second interrupt would have been.
        os.kill(shell.wrap, signal.SIGUSR1)
        assert shell.expect(r"counted (\d+)")[1] == str(count)
    shell.type("quit\n")
    shell.expect("no bill")
    shell.type("echo status $?\n")
    shell.expect("status 5")


@pytest.mark.parametrize("keys", ["\x1a", "suspend\n"])
def test_a_stopped_client_gives_the_shell_its_terminal_and_can_go_on(shell, keys):
    shell.type(keys)
    shell.expect("Stopped")
    shell.type("fg\n")
    shell.expect(r"client\.py[\s\S]*fg[^$#]*client\.py")
    shell.type("work\n")
    shell.expect("did work")


def test_closing_the_terminal_ends_a_client_that_no_shell_stands_over(tmp_path):
    terminal = Terminal([str(binary()), "wrap", "--", "sh", "-c", "echo ready; exec sleep 600"], tmp_path)
    terminal.expect("ready")
    assert terminal.hang_up() == -signal.SIGHUP


def test_with_no_terminal_a_signal_to_the_group_reaches_the_client_once(wrap):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(wrap, env={}, start_new_session=True, **pipes) as process:
        assert process.stdout.readline().startswith("ready")
        os.killpg(process.pid, signal.SIGINT)
        assert process.stdout.readline() == "interrupted\n"
        process.send_signal(signal.SIGUSR1)
        assert process.stdout.readline() == "counted 1\n"
    assert process.returncode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows which signals are ignored")
def test_under_nohup_the_client_ignores_a_hang_up_too():
    command = ["nohup", str(binary()), "wrap", "--", "sh", "-c", "kill -s HUP $$ $PPID; echo alive"]
    run = subprocess.run(command, capture_output=True, text=True, input="", timeout=PATIENCE_SECONDS)
    assert (run.returncode, run.stdout) == (0, "alive\n")


def test_the_dashboard_opens_only_at_the_address_that_is_printed(wrap, tmp_path):
    terminal = Terminal(wrap, tmp_path)
    address, secret = terminal.expect(r"dashboard at http://([\d.:]+)(/\w+)/").groups()
    terminal.expect("ready")
    for prefix, status in [(secret, 200), ("", 403), (secret[:-1], 403)]:
        for path in ["/", "/main.js", "/api/requests", "/api/settings", "/metrics"]:
            connection = HTTPConnection(address)
            connection.request("GET", prefix + path)
            assert connection.getresponse().status == status, prefix + path
            connection.close()
    terminal.hang_up()
