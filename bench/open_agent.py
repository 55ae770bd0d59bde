#!/usr/bin/env python3
"""Runs the real opencode on a real model, under `toolgate wrap`: at `high`, and with translation alone.

The server is llama-server on this machine, started with `--metrics -c 16384`. A script checks each task's outcome.
Results are appended to a file as they come, so a run that is stopped goes on where it was. The model may run only
commands that read. opencode needs ripgrep to search.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
import time
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from proxies import RELEASE

LEVELS = ["high", "off"]
WORDS = "the tide was high at north pier and a barge left late with coal for the ferry crew"
READING = dict.fromkeys(["ls*", "cat *", "wc *", "grep *", "head *", "tail *"], "allow")
SETTINGS = {"permission": {"bash": {"*": "deny", **READING}, "external_directory": "deny", "webfetch": "deny"}}
QUIET = {f"OPENCODE_DISABLE_{it}": "1" for it in ["AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD"]}
PATIENT = {f"TOOLGATE_PROVIDERS__DEFAULT__{it}_TIMEOUT": "1h" for it in ["FIRST_TOKEN", "IDLE"]}


def diary(number: int, last_line: str) -> str:
    """About 4,000 tokens."""
    choose = random.Random(number)
    return "\n".join([*(" ".join(choose.choices(WORDS.split(), k=38)) for _ in range(95)), last_line, ""])


FILES = {
    "server.ini": "[server]\nhost = localhost\nport = 4817\n",
    "colour.txt": "The lighthouse is red.\n",
    **{f"data/{name}.csv": "x\n" for name in "abcdefg"},
    **{f"src/{name}.py": f"def {name}():\n    return 1\n" for name in ["dock", "ferry"]},
    "src/signals.py": "def sound_foghorn():\n    return 2\n",
    "diary/one.txt": diary(1, "The boat is called Kelp."),
    "diary/two.txt": diary(2, "The pilot is called Reed."),
    "diary/three.txt": diary(3, "The code word is marzipan."),
}


@dataclass
class Task:
    text: str
    # From the project's folder and what the agent printed last.
    is_solved: Callable[[Path, str], bool]
    earlier_turns: tuple[str, ...] = ()


def holds(name: str, text: str) -> Callable[[Path, str], bool]:
    return lambda project, _: (project / name).is_file() and text in (project / name).read_text()


def says(pattern: str) -> Callable[[Path, str], bool]:
    return lambda _, printed: re.search(pattern, printed) is not None


TASKS = {
    "read": Task("Read ./server.ini and tell me the port.", says(r"\b4817\b")),
    "write": Task("Create the file ./hello.txt, with the text: hello harbour", holds("hello.txt", "hello harbour")),
    "edit": Task("In ./colour.txt, replace red with green.", holds("colour.txt", "The lighthouse is green.")),
    "shell": Task("Run `ls data` and tell me how many files there are.", says(r"(?i)\b(7|seven)\b")),
    "search": Task("Search the project for sound_foghorn. Which file has it?", says(r"signals\.py")),
    # One file a turn, since a small model stops after one step. Together they outgrow the window.
    "long": Task(
        "Read ./diary/three.txt and tell me the code word.",
        says("(?i)marzipan"),
        ("Read ./diary/one.txt and tell me the boat's name.", "Read ./diary/two.txt and tell me the pilot's name."),
    ),
}


def in_full(text: str, project: Path) -> str:
    """The agent's tools want absolute paths, and a small model makes up any that it is not given."""
    return text.replace("./", f"{project}/")


def work_done(server: str, pid: int) -> tuple[float, float]:
    """The prompt tokens that the server has read, and its CPU seconds."""
    with urllib.request.urlopen(server.removesuffix("/v1") + "/metrics") as reply:
        read = re.findall(r"^llamacpp:prompt_tokens_total (\S+)", reply.read().decode(), re.MULTILINE)
    ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return float(read[0]), sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")


def attempt(name: str, level: str, options: argparse.Namespace) -> dict[str, Any]:
    # The folder is in the system text, so the server's cache holds only if that stays the same.
    home = options.results.resolve().with_suffix(".home")
    project = home / "project"
    for folder in [project, home / "state"]:
        shutil.rmtree(folder, ignore_errors=True)
    for path, text in FILES.items():
        (project / path).parent.mkdir(parents=True, exist_ok=True)
        (project / path).write_text(text)
    command = [str(options.binary), "wrap", "--level", level, "--upstream", options.server, "--"]
    command += [str(options.opencode), "run", "--pure", "--title", name]
    environment = QUIET | PATIENT | {"HOME": str(home), "PATH": os.environ["PATH"]}
    environment |= {"OPENCODE_CONFIG_CONTENT": json.dumps(SETTINGS), "XDG_STATE_HOME": str(home / "state")}
    before, started = work_done(options.server, options.server_pid), time.monotonic()
    for number, text in enumerate([*TASKS[name].earlier_turns, TASKS[name].text]):
        turn = ["timeout", str(options.seconds), *command, *["--continue"] * (number > 0), in_full(text, project)]
        run = subprocess.run(turn, cwd=project, env=environment, input="", capture_output=True, text=True)
    read, cpu = (now - then for now, then in zip(work_done(options.server, options.server_pid), before, strict=True))
    return {
        **{
            "task": name,
            "level": level,
            "solved": TASKS[name].is_solved(project, run.stdout),
            "status": run.returncode,
        },
        **{"read": read, "cpu": cpu, "seconds": time.monotonic() - started},
        **{"stdout": run.stdout[-2000:], "stderr": run.stderr[-2000:]},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the file that results are appended to")
    parser.add_argument("--server", required=True, help="the server's base URL")
    parser.add_argument("--server-pid", type=int, required=True)
    parser.add_argument("--opencode", type=Path, required=True, help="its program")
    parser.add_argument("--binary", type=Path, default=RELEASE / "toolgate")
    parser.add_argument("--level", choices=LEVELS, action="append", help="the default is both")
    parser.add_argument("--only", choices=TASKS, action="append", help="a task to run; the default is all")
    parser.add_argument("--seconds", type=int, default=3600, help="the time limit of a turn")
    options = parser.parse_args()
    options.results.touch()
    done = [json.loads(line) for line in options.results.read_text().splitlines()]
    for level in options.level or LEVELS:
        for name in options.only or TASKS:
            if all((it["task"], it["level"]) != (name, level) for it in done):
                done.append(attempt(name, level, options))
                with options.results.open("a") as results:
                    print(json.dumps(done[-1]), file=results)
    print("level  tasks  solved  prompt tokens read  CPU seconds")
    for level in LEVELS:
        own = [it for it in done if it["level"] == level]
        solved, read, cpu = (sum(it[key] for it in own) for key in ["solved", "read", "cpu"])
        print(f"{level:5}  {len(own):5}  {solved:6}  {read:18.0f}  {cpu:11.0f}")


if __name__ == "__main__":
    main()
