#!/usr/bin/env python3
"""Measures Toolgate's overhead beside nginx and LiteLLM, in one run on loopback. Needs Linux, wrk and nginx."""

import argparse
import itertools
import json
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from excess import MAX_BYTES, MAX_SECONDS, cases
from load import NEW, PATH, Run, Tool, body, changed, open_stream, post, wrk
from long_turns import requests as long_turns
from proxies import RELEASE, Rig, Server, rig
from state import full_file, start_ms
from translated import as_messages, as_responses

CONNECTIONS = 8
REPEATS = 3
OPEN_STREAMS = 2000
WARM_TURNS, TIMED_TURNS = 6, 15
TRANSLATING = "providers: {main: {api: chat}}"
UNMENDED = "providers: {main: {api: chat, mend: false}}"
TEXT_FORMAT = "model_groups: {text: {models: [burst-text], tool_format: xml_tools}}"


@dataclass
class Bench:
    rig: Rig
    nginx: Server
    tools: list[Tool]
    seconds: int
    soak_requests: int
    litellm: Path | None


def row(*cells: object) -> None:
    print(
        "| "
        + " | ".join(f"{cell:.3g}" if isinstance(cell, float) and cell < 100 else whole(cell) for cell in cells)
        + " |",
        flush=True,
    )


def whole(cell: object) -> str:
    return f"{cell:,.0f}" if isinstance(cell, int | float) else str(cell)


def table(*titles: str) -> None:
    print()
    row(*titles)
    print("|" + "---|" * len(titles))


def in_turns(servers: list[Server], text: str, seconds: int, connections: int, path: str = PATH) -> list[Run]:
    """Each server's median run. They take turns, so that a busy moment of the machine does not fall on one alone."""
    rounds = [[wrk(server, text, seconds, connections, path) for server in servers] for _ in range(REPEATS)]
    return [sorted(runs, key=lambda run: run.cpu_ms)[REPEATS // 2] for runs in zip(*rounds, strict=True)]


def known(bench: Bench) -> None:
    text = body(bench.tools)
    with ExitStack() as stack:
        servers = {"nginx": bench.nginx}
        servers |= {
            f"Toolgate, {level}": stack.enter_context(bench.rig.toolgate(level)) for level in ("medium", "high")
        }
        if bench.litellm:
            servers["LiteLLM"] = stack.enter_context(bench.rig.litellm(bench.litellm))
        for server in servers.values():
            post(server, text)
        loaded = in_turns(list(servers.values()), text, bench.seconds, CONNECTIONS)
        direct, *alone = (wrk(server, text, bench.seconds, 1) for server in (bench.rig.upstream, *servers.values()))
        table("Known catalogue", "CPU ms", "Times nginx", "Requests/s", "Added p50 ms", "Added p99 ms", "MB")
        for (name, server), run, single in zip(servers.items(), loaded, alone, strict=True):
            added = single.p50_ms - direct.p50_ms, single.p99_ms - direct.p99_ms
            row(name, run.cpu_ms, run.cpu_ms / loaded[0].cpu_ms, run.per_second, *added, server.megabytes())


def streams(bench: Bench) -> None:
    table("1,000-chunk stream", "nginx CPU ms", "Toolgate CPU ms", "Times nginx")
    nginx = bench.nginx

    def at_once(servers: list[Server], text: str, path: str = PATH) -> list[float]:
        return [run.cpu_ms for run in in_turns(servers, text, bench.seconds, CONNECTIONS, path)]

    def compare(title: str, costs: list[float], levels: tuple[str, ...] = ("medium", "high")) -> None:
        for level, cost in zip(levels, costs[1:], strict=True):
            row(f"{title}, {level}", costs[0], cost, cost / costs[0])

    with bench.rig.toolgate("medium", TEXT_FORMAT) as medium, bench.rig.toolgate("high", TEXT_FORMAT) as high:
        servers = [nginx, medium, high]
        for server in servers:
            post(server, body(bench.tools))
        # wrk would count the CPU of streams that its clock cuts short.
        compare("Chat, chunks apart", [post(server, body(bench.tools, "paced")) for server in servers])
        chat = at_once(servers, body(bench.tools, "burst"))
        compare("Chat, all at once", chat)
        compare("Responses", at_once(servers, as_responses(body(bench.tools, "burst-responses")), "/v1/responses"))
        compare("A text format", at_once(servers, body(bench.tools, "burst-text")))
        compare("After a hidden round", [chat[0], *at_once([high], body(bench.tools, "burst-later"))], ("high",))


def first_sight(bench: Bench) -> None:
    nginx = wrk(bench.nginx, body(bench.tools), bench.seconds, CONNECTIONS).cpu_ms
    table("New catalogue", "First sight ms", "Times nginx", "One tool changed ms", "Share of first sight")
    for level in ("medium", "high"):
        firsts, changes = [], []
        for _ in range(REPEATS):
            # A new process each time, warmed on other words, so that no cache has seen any of the catalogue.
            with bench.rig.toolgate(level) as server:
                post(server, body([{"type": "function", "function": {"name": "a", "description": "Warms up. Twice."}}]))
                firsts.append(post(server, body(bench.tools)))
                changes += [post(server, body([*bench.tools[:-1], changed(bench.tools[-1])])) for _ in range(5)]
        first, change = statistics.median(firsts), statistics.median(changes)
        row(level, first, first / nginx, change, change / first)


def numbered(tools: list[Tool], count: int) -> list[Tool]:
    copies = (tools[index % len(tools)] for index in range(count))
    return [
        json.loads(json.dumps(changed(tool, f"_{index}")).replace(NEW, str(index))) for index, tool in enumerate(copies)
    ]


def history(messages: int) -> list[dict[str, Any]]:
    """User turns of four messages each, at 5 KB a message on average."""
    turns: list[dict[str, Any]] = []
    for turn in range(messages // 4):
        call = {"id": f"call_{turn}", "type": "function", "function": {"name": "get_me", "arguments": "{}"}}
        turns += [
            {"role": "user", "content": f"Show me commit {turn} and its status."},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": "a line of output\n" * 1150},
            {"role": "assistant", "content": "Done."},
        ]
    return turns


def scaling(bench: Bench) -> None:
    table("Ten times the size, at high", "First request", "Later requests", "Memory above idle")
    for title, texts in (
        ("500 to 5,000 tools", [body(numbered(bench.tools, count)) for count in (500, 5000)]),
        ("200 to 2,000 messages", [body(bench.tools, history=history(count)) for count in (200, 2000)]),
    ):
        costs = []
        for text in texts:
            with bench.rig.toolgate("high") as server:
                post(server, body(bench.tools))
                idle, first = server.megabytes(), post(server, text)
                later = statistics.median(post(server, text) for _ in range(15))
                costs.append((first, later, server.megabytes("VmHWM") - idle))
        units = ("ms", "ms", "MB")
        row(
            title,
            *(f"{a:.1f} to {b:.1f} {unit} ({b / max(a, 0.1):.1f}x)" for a, b, unit in zip(*costs, units, strict=True)),
        )


def translation(bench: Bench) -> None:
    table("Translated, at medium", "Chat CPU ms", "Messages CPU ms", "Times Chat", "Responses CPU ms", "Times Chat")
    with bench.rig.toolgate("medium", TRANSLATING) as server:
        for title, text in (
            ("A first turn", body(bench.tools)),
            ("200 messages", body(bench.tools, history=history(200))),
            ("1,000 chunks at once", body(bench.tools, "burst")),
        ):
            requests = {PATH: text, "/v1/messages": as_messages(text), "/v1/responses": as_responses(text)}
            costs: dict[str, list[float]] = {path: [] for path in requests}
            for _ in range(REPEATS):
                for path, request in requests.items():
                    costs[path].append(wrk(server, request, bench.seconds, CONNECTIONS, path).cpu_ms)
            chat, messages, responses = map(statistics.median, costs.values())
            row(title, chat, messages, messages / chat, responses, responses / chat)


def mender(bench: Bench) -> None:
    table("The mender, translated at medium", "CPU ms without", "With", "Times")
    with bench.rig.toolgate("medium", UNMENDED) as without, bench.rig.toolgate("medium", TRANSLATING) as mending:
        servers = [without, mending]
        for api, path, convert in (
            ("Messages", "/v1/messages", as_messages),
            ("Responses", "/v1/responses", as_responses),
        ):
            for title, text in (
                ("1,000 chunks at once", body(bench.tools, "burst")),
                ("The same with Markdown", body(bench.tools, "burst-markdown")),
                ("200 messages", body(bench.tools, history=history(200))),
            ):
                base, cost = (run.cpu_ms for run in in_turns(servers, convert(text), bench.seconds, CONNECTIONS, path))
                row(f"{title}, {api}", base, cost, cost / base)


def next_turn(bench: Bench) -> None:
    table("A long conversation's next turn, at high", "nginx CPU ms", "Toolgate CPU ms", "Times nginx")
    apis: dict[str, tuple[str, Callable[[str], str]]] = {
        "Chat": (PATH, str),
        "Messages": ("/v1/messages", as_messages),
        "Responses": ("/v1/responses", as_responses),
    }
    ways = [(api, "") for api in apis] + [(api, TRANSLATING) for api in apis if api != "Chat"]
    for megabytes, (api, config) in itertools.product((1, 10), ways):
        path, convert = apis[api]
        texts = map(convert, itertools.islice(long_turns(bench.tools, megabytes << 20), WARM_TURNS + TIMED_TURNS))
        with bench.rig.toolgate("high", config) as server:
            costs = [(post(bench.nginx, text, path), post(server, text, path)) for text in texts]
        nginx, ours = map(statistics.median, zip(*costs[WARM_TURNS:], strict=True))
        row(f"{megabytes} MB, {api}{', translated' if config else ''}", nginx, ours, ours / nginx)


def memory(bench: Bench) -> None:
    table("Memory, at high", "MB")
    row("The binary's file", (RELEASE / "toolgate").stat().st_size / (1 << 20))
    with bench.rig.toolgate("high") as server, ExitStack() as stack:
        post(server, body(bench.tools))
        row("Idle", server.megabytes())
        for _ in range(OPEN_STREAMS):
            stack.enter_context(open_stream(server, body(bench.tools, "held")))
        row(f"{OPEN_STREAMS:,} open streams", server.megabytes())
    with bench.rig.toolgate("high") as server:
        # A dozen tools, one of them new each time, make a new catalogue cheaply enough to send this many.
        text, sent = body([*bench.tools[:11], changed(bench.tools[11])]), 0
        for quarter in range(1, 5):
            while sent < bench.soak_requests * quarter / 4:
                sent += wrk(server, text, 2, CONNECTIONS).requests
            row(f"After {sent:,} new catalogues and conversations", server.megabytes())


def state(bench: Bench) -> None:
    table("The state file", "CPU ms in memory", "With the file", "Times", "With a full file", "Times")
    follow_up = [
        {"role": "user", "content": "Show me the last commit."},
        {"role": "assistant", "content": "Here it is."},
    ]
    for level in ("medium", "high"):
        with (
            bench.rig.toolgate(level, state="memory") as without,
            bench.rig.toolgate(level) as growing,
            bench.rig.toolgate(level, "state: {max_file_size: 4MB}") as full,
        ):
            servers = [without, growing, full]
            for server in servers:
                wrk(server, body(bench.tools), bench.seconds, CONNECTIONS)
            for title, text, connections in (
                ("A new conversation", body(bench.tools), CONNECTIONS),
                ("The same on one connection", body(bench.tools), 1),
                ("A step that settles nothing new", body(bench.tools, history=follow_up).replace(NEW, ""), CONNECTIONS),
            ):
                base, file, at_limit = (run.cpu_ms for run in in_turns(servers, text, bench.seconds, connections))
                row(f"{title}, {level}", base, file, file / base, at_limit, at_limit / base)

    table("The start of wrap", "File MB", "ms in memory", "ms with the file", "Times", "Added ms")
    path = full_file(bench.rig)
    starts = [[start_ms(bench.rig, place) for place in ("memory", str(path))] for _ in range(15)]
    base, file = map(statistics.median, zip(*starts, strict=True))
    row("At the default size limit", path.stat().st_size / (1 << 20), base, file, file / base, file - base)


def limits(bench: Bench) -> None:
    table(f"Past a limit, within {MAX_BYTES >> 20} MB and {MAX_SECONDS} s", "Answer", "Seconds", "Peak MB")
    slow = []
    for case in cases(bench.tools):
        with bench.rig.toolgate("max", case.config, MAX_BYTES) as server:
            post(server, body(bench.tools))
            start = time.monotonic()
            answer = case.send(server)
            seconds = time.monotonic() - start
            if case.expected not in answer:
                raise SystemExit(f"{case.title}: after {seconds:.1f} s, {answer[:200]} ... {answer[-400:]}")
            post(server, body(bench.tools))
            row(case.title, case.expected, seconds, server.megabytes("VmHWM"))
            if seconds > MAX_SECONDS:
                slow.append(case.title)
    if slow:
        raise SystemExit(f"Over {MAX_SECONDS} s: {', '.join(slow)}")


PARTS: dict[str, Callable[[Bench], None]] = {
    part.__name__: part
    for part in (known, streams, first_sight, scaling, translation, mender, next_turn, memory, state, limits)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("catalog", type=Path, help="an OpenAI tools array")
    parser.add_argument("--litellm", type=Path, help="LiteLLM's executable; without it, LiteLLM is left out")
    parser.add_argument("--seconds", type=int, default=3, help="the length of each run of wrk")
    parser.add_argument("--soak-requests", type=int, default=200_000)
    parser.add_argument("--only", choices=PARTS, action="append", help="a part to run; the default is all")
    parser.add_argument("--no-build", action="store_true", help="use the release build as it is")
    options = parser.parse_args()

    if not options.no_build:
        build = ["cargo", "build", "--release", "-p", "toolgate", "--bins", "--example", "bench_upstream"]
        subprocess.run(build, check=True, cwd=Path(__file__).parent)
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    tools = json.loads(options.catalog.read_bytes())
    with tempfile.TemporaryDirectory() as folder, rig(Path(folder)) as started, started.nginx() as nginx:
        litellm = options.litellm and options.litellm.absolute()
        bench = Bench(started, nginx, tools, options.seconds, options.soak_requests, litellm)
        for name in options.only or PARTS:
            PARTS[name](bench)


if __name__ == "__main__":
    main()
