"""The npm launcher, with a script in place of the binary."""

import os
import pty
import select
import signal
import subprocess
import sys

import pytest

from harness.gateway import PATIENCE_SECONDS

# Prints each signal that it gets, and ends at SIGTERM.
REPORTER = """
import signal, sys
watched = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, watched)
print("ready", sys.stdin.isatty(), flush=True)
while (got := signal.sigwait(watched)) != signal.SIGTERM:
    print(got.name, flush=True)
sys.exit(7)
"""


@pytest.fixture
def launcher(dist, npm_install):
    """Installed without a platform's package."""
    return npm_install(*dist.glob("toolgate-[0-9]*.tgz"))


def with_binary(launcher, script, mode=0o755):
    name = subprocess.check_output(["node", "-p", "`toolgate-${process.platform}-${process.arch}`"], text=True)
    binary = launcher.parents[1] / name.strip() / "bin/toolgate"
    binary.parent.mkdir(parents=True)
    binary.write_text(f"#!{sys.executable}\n{script}")
    binary.chmod(mode)
    return launcher


def test_a_missing_package_is_named(launcher):
    done = subprocess.run([launcher, "--version"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith(f"toolgate: the package toolgate-{sys.platform}-")
    assert "is not installed" in done.stderr


def test_a_binary_that_cannot_run_is_named(launcher):
    done = subprocess.run([with_binary(launcher, "", mode=0o644)], capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.startswith("toolgate: cannot run ")


def test_a_death_by_a_signal_is_passed_on(launcher):
    script = "import os, signal; os.kill(os.getpid(), signal.SIGTERM)"
    assert subprocess.run([with_binary(launcher, script)]).returncode == -signal.SIGTERM


def test_signals_reach_the_binary(launcher):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([with_binary(launcher, REPORTER)], bufsize=0, **streams) as process:
        try:
            read_until(process.stdout.fileno(), "ready")
            for sent in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
                process.send_signal(sent)
                read_until(process.stdout.fileno(), sent.name)
        finally:
            process.terminate()
        assert process.wait(PATIENCE_SECONDS) == 7


def test_an_interrupt_at_the_terminal_arrives_once(launcher):
    keyboard, terminal = pty.openpty()
    command = ["setsid", "--ctty", with_binary(launcher, REPORTER)]
    with subprocess.Popen(command, stdin=terminal, stdout=terminal, stderr=terminal) as process:
        try:
            read_until(keyboard, "ready True")
            # Held back, the launcher would pass on its copy only after the binary has taken the terminal's.
            has_child = subprocess.run(["node", "-e", "process.exit(process.execve ? 1 : 0)"]).returncode == 0
            if has_child:
                process.send_signal(signal.SIGSTOP)
            os.write(keyboard, b"\x03")
            shown = read_until(keyboard, "SIGINT")
            process.send_signal(signal.SIGCONT)
        finally:
            process.terminate()
        assert process.wait(PATIENCE_SECONDS) == 7
    os.write(terminal, b"end")
    assert (shown + read_until(keyboard, "end")).count("SIGINT") == 1


def read_until(descriptor, text):
    shown = ""
    while text not in shown:
        assert select.select([descriptor], [], [], PATIENCE_SECONDS)[0], f"no {text} after {shown!r}"
        more = os.read(descriptor, 1024).decode()
        assert more, f"no {text} after {shown!r}"
        shown += more
    return shown
