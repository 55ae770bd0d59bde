"""A coding agent's long conversation, one request after another."""

import json
import random
from collections.abc import Iterator
from typing import Any

from load import Tool

LINES_TO_A_FILE = 80
WORDS = ["order", "total", "price", "count", "index", "buffer", "value", "result", "error", "config", "client", "state"]


def source(chance: random.Random) -> str:
    """About 4 KB of numbered code that no other result has."""
    lines = []
    for number in range(1, LINES_TO_A_FILE + 1):
        target, function, argument = chance.choices(WORDS, k=3)
        lines.append(f'{number}\t\t{target}_{chance.randrange(1000)} = {function}({argument}, "{target}")')
    return "\n".join(lines)


def requests(tools: list[Tool], size: int) -> Iterator[str]:
    """Chat requests, the first with `size` bytes of history. Each has one more call and result than the last."""
    chance = random.Random(size)
    history: list[dict[str, Any]] = [{"role": "user", "content": "Find out why the totals are wrong."}]
    written = 0
    while True:
        arguments = json.dumps({"path": f"src/part_{len(history)}.py"})
        call = {"id": f"call_{len(history)}", "type": "function", "function": {"name": "read", "arguments": arguments}}
        history += [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call["id"], "content": source(chance)},
        ]
        written += len(json.dumps(history[-2:]))
        if written >= size:
            request = {"model": "whole", "messages": history, "tools": tools}
            yield json.dumps(request, separators=(",", ":"), ensure_ascii=False)
