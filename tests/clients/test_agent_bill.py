"""The provider that bench/agents.py measures with: its cache, its reading of a request, and its model."""

import sys
from pathlib import Path

import pytest

sys.path.append(str(Path(__file__).parents[2] / "bench"))

from agent_bill.cache import Cache, Usage
from agent_bill.context import Context
from agent_bill.model import Model, Stuck, Wanted

from harness.prompt import Prompt

MARKER = {"cache_control": {"type": "ephemeral"}}
REFUND = Wanted("refund", {"payment": "p1"}, proof="receipt-1")


def block(token, length):
    return (token,) * length


def context(tools, *messages, **body):
    return Context.of(Prompt("messages", {"tools": tools, **body}, {}, list(messages)))


def tool(name, *parameters, **more):
    return {"name": name, "input_schema": {"type": "object", "properties": dict.fromkeys(parameters)}, **more}


def result(content):
    return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "call_1", "content": content}]}


def test_the_automatic_cache_reads_whole_steps_of_a_long_enough_prefix():
    cache = Cache()
    assert cache.automatic([block(1, 1300), block(2, 700)]) == Usage(2000, 0)
    assert cache.automatic([block(1, 1300), block(3, 700)]) == Usage(2000, 1280)
    assert cache.automatic([block(1, 1000), block(3, 1000)]) == Usage(2000, 0)
    assert cache.automatic([block(4, 128), block(1, 1172), block(2, 700)]) == Usage(2000, 0)


def test_the_marked_cache_has_entries_only_at_markers():
    cache, tools, system = Cache(), block(1, 2000), block(2, 3000)
    assert cache.marked([tools, system, block(3, 100)], [1]) == Usage(5100, 0, 5000)
    usage = cache.marked([tools, system, block(4, 100), block(5, 10)], [2])
    assert usage == Usage(5110, 5000, 100)
    assert usage.cost == pytest.approx(500 + 125 + 10)
    assert cache.marked([tools, block(6, 10), system], [2]) == Usage(5010, 0, 5010)
    assert cache.marked([block(7, 1000)], [0]) == Usage(1000, 0, 0)


@pytest.mark.parametrize(("distance", "read"), [(19, 2000), (20, 0)])
def test_a_marker_looks_back_twenty_blocks(distance, read):
    cache = Cache()
    cache.marked([block(1, 2000)], [0])
    assert cache.marked([block(1, 2000), *[block(2, 1)] * distance], [distance]).read == read


def test_a_deferred_tool_enters_the_prompt_where_it_is_loaded():
    tools = [tool("search"), tool("refund", "payment", defer_loading=True)]
    system = [{"type": "text", "text": "x-anthropic-billing-header: 1"}, {"type": "text", "text": "Hi", **MARKER}]
    before = context(tools, system=system)
    after = context(tools, result([{"type": "tool_reference", "tool_name": "refund"}]), system=system)
    assert [(it.role, it.is_marked) for it in before.blocks] == [("tools", False), ("system", True)]
    assert after.blocks[:2] == before.blocks
    assert (list(before.listed), list(after.listed)) == (["search"], ["search", "refund"])


def test_the_model_searches_for_a_tool_before_it_calls_it_through_the_wrapper():
    tools, model = [tool("find_tools"), tool("call_tool")], Model([REFUND])
    assert model.next_call(context(tools)) == Wanted("find_tools", {"names": ["refund"]})
    wrapped = Wanted("call_tool", {"name": "refund", "arguments": {"payment": "p1"}})
    assert model.next_call(context(tools, result("refund(payment: string)"))) == wrapped
    assert model.next_call(context(tools, result("receipt-1"))) is None


def test_a_search_that_does_not_describe_the_tool_ends_the_run():
    tools, model = [tool("find_tools"), tool("call_tool")], Model([REFUND])
    model.next_call(context(tools))
    with pytest.raises(Stuck, match="no way to call refund"):
        model.next_call(context(tools, result("refund()")))


def test_a_call_that_the_client_did_not_run_ends_the_run():
    tools, model = [tool("refund", "payment")], Model([REFUND])
    assert model.next_call(context(tools)) == Wanted("refund", {"payment": "p1"})
    with pytest.raises(Stuck, match="did not run refund"):
        model.next_call(context(tools, result("There is no such tool.")))
