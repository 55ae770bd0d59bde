import json

import pytest

from harness.catalog import HIDDEN_CALL
from harness.reply import Reply, through_disclosure
from sdks import anthropic_client, user


def whole(client, **request):
    return client.messages.create(**request)


def stream_helper(client, **request):
    with client.messages.stream(**request) as stream:
        return stream.get_final_message()


@pytest.mark.parametrize("send", [whole, stream_helper])
@pytest.mark.parametrize("thought", ["", "That tool is not in my list."], ids=["plain", "thinking"])
def test_a_task_that_needs_a_hidden_tool_completes(gateway, upstream, task, send, thought):
    client, messages = anthropic_client(gateway("high")), [user(task.question)]
    request = {"model": "m", "max_tokens": 2048, "tools": task.tools("messages"), "messages": messages}
    request["tools"][-1]["cache_control"] = {"type": "ephemeral"}
    if thought:
        request["thinking"] = {"type": "enabled", "budget_tokens": 1024}
    upstream.script(*through_disclosure(HIDDEN_CALL, thought))
    upstream.script(Reply("It is restored.", thinking=thought), Reply("You are welcome."))

    message = send(client, **request)
    *thoughts, call = message.content
    assert {block.thinking for block in thoughts} == ({thought} if thought else set())
    assert (call.name, call.input, message.stop_reason) == (HIDDEN_CALL.name, HIDDEN_CALL.arguments, "tool_use")
    first = upstream.prompts[0]
    assert HIDDEN_CALL.name not in first.names
    assert first.body["tools"][-1]["cache_control"] == {"type": "ephemeral"}
    assert first.headers["authorization"] == "Bearer test-key"
    assert "anthropic-version" in first.headers

    result = {"type": "tool_result", "tool_use_id": call.id, "content": "ok"}
    messages += [{"role": "assistant", "content": message.content}, user([result])]
    message = send(client, **request)
    assert message.content[-1].text == "It is restored."
    messages += [{"role": "assistant", "content": message.content}, user("Thanks. Now export supplier 3.")]
    assert send(client, **request).content[-1].text == "You are welcome."
    assert json.dumps(upstream.prompts[-1].history).count('"signature"') == (3 if thought else 0)


def test_the_tool_that_loads_a_clients_own_deferred_tools_stays_visible(gateway, upstream, task):
    """Claude Code leaves its MCP tools out of the request until the model loads them, so find_tools cannot."""
    loader = {"name": "ToolSearch", "description": "Loads deferred tools.", "input_schema": {"type": "object"}}
    upstream.script(Reply("Hello."))
    request = {"model": "m", "max_tokens": 100, "messages": [user(task.question)]}
    whole(anthropic_client(gateway("high")), tools=[*task.tools("messages"), loader], **request)
    assert "ToolSearch" in upstream.prompts[0].names
