"""The upstream's rules can fail: each request here breaks one."""

import pytest

from harness.prompt import Prompt
from harness.reply import Call, Reply
from harness.rules import violations
from sdks import user

OPEN_STRICT = {"type": "function", "name": "a", "strict": True, "parameters": {"type": "object"}}
FORGED = {"role": "assistant", "content": [{"type": "thinking", "thinking": "", "signature": "x"}]}


@pytest.mark.parametrize(
    ("api", "tools", "history", "problem"),
    [
        ("chat", [], [], "1 to 128"),
        ("responses", [{"type": "function", "name": "a.b"}], [], "invalid tool name"),
        ("responses", [OPEN_STRICT], [], "strict mode"),
        ("responses", [], [{"type": "function_call_output", "call_id": "1"}], "answers no call"),
        ("messages", [], [{"role": "assistant", "content": [{"type": "tool_use", "id": "1"}]}], "has no result"),
        ("messages", [], [FORGED], "another prefix"),
    ],
)
def test_a_request_that_a_provider_refuses_is_refused(api, tools, history, problem):
    [found] = violations(Prompt(api, {"tools": tools}, {}, history), None, Reply())
    assert problem in found


def test_a_changed_prefix_is_refused():
    before, after = (Prompt("chat", {}, {}, [user(text)]) for text in "ab")
    [found] = violations(after, before, Reply())
    assert "prefix changed" in found


def test_the_script_cannot_call_a_tool_that_was_not_offered():
    [found] = violations(Prompt("chat", {}, {}, []), None, Reply(calls=[Call("a", {})]))
    assert "not offered" in found
