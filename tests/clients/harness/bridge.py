"""Lends the harness to the Node tests: one JSON line in on stdin, one out on stdout.

The first line names a config, a catalogue and the kind of upstream, and is answered with the gateway's origin and the
task. Each further line adds replies to the script, and is answered with what the upstream has seen. The gateway stops
when stdin closes.
"""

import json
import sys
from dataclasses import asdict

from . import catalog
from .gateway import serving
from .reply import Reply
from .upstream import ROUTES, Upstream


def main() -> None:
    setup = json.loads(sys.stdin.readline())
    task = {"generated": catalog.generated, "github": catalog.github}[setup["catalog"]]()
    if task is None:
        sys.exit("this catalogue needs TOOLGATE_TEST_SHARED")
    upstream = Upstream()
    if setup["chatOnly"]:
        upstream.serve_only_chat()
        setup["config"]["providers"] = {"main": {"base_url": upstream.url, "api": "chat"}}
    with serving(setup["config"], None if setup["dryRun"] else upstream.url, sys.stderr) as origin:
        tools = {api: task.tools(api) for api in ROUTES.values()}
        calls = [asdict(call) for call in task.calls]
        print(json.dumps({"origin": origin, "tools": tools, "question": task.question, "calls": calls}), flush=True)
        for line in sys.stdin:
            upstream.script(*map(Reply.parse, json.loads(line)))
            requests = [{"body": prompt.body, "names": prompt.names} for prompt in upstream.prompts]
            seen = {"requests": requests, "violations": upstream.violations, "unused": len(upstream.replies)}
            print(json.dumps(seen), flush=True)


if __name__ == "__main__":
    main()
