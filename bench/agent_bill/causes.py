"""What a gateway did that can explain a bill, found by comparing its run with the run that had none."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise, takewhile

from .cache import Cache
from .play import Run
from .provider import Request, charge, tokens

SIDE_REQUESTS = ("title", "compaction")


def _blocks(request: Request) -> list[tuple[str, str]]:
    return [(block.role, block.text) for block in request.context.blocks]


def _openings(run: Run) -> int:
    """How many different things stand before the first user message."""
    return len({tuple(takewhile(lambda block: block[0] != "user", _blocks(request))) for request in run.requests})


def _rewrites(run: Run) -> int:
    """How many requests do not begin with the one before them in their conversation."""
    count = 0
    for earlier, later in pairwise(request for request in run.requests if request.purpose != "title"):
        before = _blocks(earlier)
        count += earlier.conversation == later.conversation and _blocks(later)[: len(before)] != before
    return count


def _side_tokens(run: Run) -> int:
    """The size of what title and compaction requests say after the model's last words."""
    count = 0
    for request in run.requests:
        if request.purpose in SIDE_REQUESTS:
            tail = takewhile(lambda block: block.role != "assistant", reversed(request.context.blocks))
            count += sum(len(tokens(block.text)) for block in tail)
    return count


def _always_listed(run: Run) -> set[str]:
    lists = [set(request.context.listed) for request in run.requests if request.purpose not in SIDE_REQUESTS]
    return set.intersection(*lists)


def _warm_bill_without_steps(run: Run) -> float:
    """Where a prefix ends between two steps is luck, which can outweigh a small saving."""
    cache = Cache(step=1)
    requests = [replace(request, usage=charge(cache, request.api, request.context)) for request in run.requests]
    return replace(run, requests=requests).warm_bill


def causes(direct: Run, run: Run, servers: list[str]) -> Iterator[str]:
    if run.warm_bill > direct.warm_bill and run.requests[0].api != "messages":
        ratio = _warm_bill_without_steps(run) / _warm_bill_without_steps(direct)
        yield f"warm, if the cache had no steps: {ratio:.2f}"
    if searches := sum(request.purpose == "find_tools" for request in run.requests):
        yield f"searches: {searches}"
    measures = {
        "different openings": _openings,
        "requests that rewrite their conversation": _rewrites,
        "new tokens in title and compaction requests": _side_tokens,
    }
    for title, measure in measures.items():
        if measure(run) > measure(direct):
            yield f"{title}: {measure(run)}, against {measure(direct)}"
    hidden = _always_listed(direct) - _always_listed(run)
    if own := sorted(name for name in hidden if not name.removeprefix("mcp__").startswith(tuple(servers))):
        yield f"the client's own tools that were hidden: {' '.join(own)}"
