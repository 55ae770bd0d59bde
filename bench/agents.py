#!/usr/bin/env python3
"""Measures the whole input bill of Claude Code, Codex and opencode with Toolgate and without it, on loopback.

Needs npm, and the Python that has tests/clients/requirements.txt installed. docs/evaluation.md has the method.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from agent_bill import mcp_stub
from agent_bill.causes import causes
from agent_bill.clients import CLIENTS, PACKAGES, Client, install
from agent_bill.conversations import STEPS, Mcp
from agent_bill.model import Stuck
from agent_bill.play import Run, play

ROOT = Path(__file__).resolve().parents[1]
LEVELS = ["medium", "high"]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalogues", type=Path, nargs="+", help="Chat `tools` arrays, each served as an MCP server")
    parser.add_argument("--toolgate", type=Path, default=ROOT / "target/release/toolgate", help="the binary")
    parser.add_argument("--packages", type=Path, default=ROOT / "target/agents", help="where npm installs the clients")
    parser.add_argument("--no-install", action="store_true", help="use the clients that are there")
    parser.add_argument("--only", choices=CLIENTS, action="append", help="a row to measure; the default is all")
    parser.add_argument("--level", choices=LEVELS, action="append", help="a level to measure; the default is both")
    parser.add_argument("--requests", action="store_true", help="also print the token counts of each request")
    options = parser.parse_args()
    for path in [options.toolgate, *options.catalogues]:
        if not path.is_file():
            parser.error(f"there is no file {path}")
    served = {path.stem: [it["name"] for it in mcp_stub.functions(path)] for path in options.catalogues}
    for step in (step for step in STEPS if isinstance(step, Mcp)):
        if step.server not in served:
            print(f"There is no {step.server}.json, so the call to {step.tool} is left out.", file=sys.stderr)
        elif step.tool not in served[step.server]:
            parser.error(f"the conversations call {step.tool}, which {step.server}.json lacks")
    return options


def describe(run: Run) -> list[str]:
    return [
        f"  {it.conversation} {it.purpose}: {it.usage.total} tokens, {it.usage.read} read, "
        f"{it.usage.written} written, cost {it.cost:.0f}"
        for it in run.requests
    ]


def measure(client: Client, home: Path, options: argparse.Namespace) -> tuple[list[str], bool]:
    """Prints the client's row. Gives the notes on it, and whether every run reached its end."""
    packages, catalogues = options.packages.resolve(), [path.resolve() for path in options.catalogues]
    try:
        direct = play(client, packages, catalogues, home, None)
    except Stuck as problem:
        return [f"{client.title}, no gateway: FAILED at {problem}"], False
    cells, has_passed = [client.title, str(len(direct.requests)), f"{direct.bill:,.0f}"], True
    notes = [f"{client.title}, no gateway:", *describe(direct)] if options.requests else []
    for level in options.level or LEVELS:
        label = f"{client.title}, {level}:"
        try:
            run = play(client, packages, catalogues, home, level)
        except Stuck as problem:
            cells, has_passed = [*cells, "failed", "-", "-"], False
            notes.append(f"{label} FAILED at {problem}")
            continue
        warm, whole = run.warm_bill / direct.warm_bill, run.bill / direct.bill
        cells += ["-" if ratio is None else f"{ratio:.2f}" for ratio in (warm, whole, run.claimed_ratio)]
        notes += [f"{label} {cause}" for cause in causes(direct, run, [path.stem for path in catalogues])]
        notes += [label, *describe(run)] if options.requests else []
    print(f"| {' | '.join(cells)} |", flush=True)
    return notes, has_passed


def main() -> None:
    options = parse_options()
    os.environ["TOOLGATE_BIN"] = str(options.toolgate)
    if not options.no_install:
        install(options.packages.resolve())
        print(*PACKAGES, end="\n\n")
    titles = ["Client", "Requests", "No gateway"]
    for level in options.level or LEVELS:
        titles += [f"`{level}`, warm", "All six", "`bill.ratio`"]
    print(f"| {' | '.join(titles)} |\n{'|---' * len(titles)}|", flush=True)
    results = []
    for name in options.only or CLIENTS:
        with tempfile.TemporaryDirectory() as scratch:
            # Prompts hold this path, so a client has the same one in all its runs.
            results.append(measure(CLIENTS[name], Path(scratch).resolve() / "home", options))
    print("", *(note for notes, _ in results for note in notes), sep="\n")
    sys.exit(not all(has_passed for _, has_passed in results))


if __name__ == "__main__":
    main()
