import json

import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState

from harness.catalog import HIDDEN_CALL
from harness.reply import Reply, through_disclosure
from sdks import openai_client, user


def whole(client, **request):
    return client.chat.completions.create(**request)


def chunks(client, **request):
    state = ChatCompletionStreamState()
    for chunk in client.chat.completions.create(stream=True, stream_options={"include_usage": True}, **request):
        state.handle_chunk(chunk)
    return state.get_final_completion()


def stream_helper(client, **request):
    with client.chat.completions.stream(stream_options={"include_usage": True}, **request) as stream:
        return stream.get_final_completion()


def calls(choice):
    return [(call.function.name, json.loads(call.function.arguments)) for call in choice.message.tool_calls]


def with_results(choice):
    results = [{"role": "tool", "tool_call_id": call.id, "content": "ok"} for call in choice.message.tool_calls]
    return [choice.message, *results]


pytestmark = pytest.mark.parametrize("send", [whole, chunks, stream_helper])


def test_a_tool_calling_conversation_completes_with_every_tool_compressed(gateway, upstream, any_task, send):
    client, messages = openai_client(gateway()), [user(any_task.question)]
    request = {"model": "m", "tools": any_task.tools("chat"), "messages": messages}
    upstream.script(Reply("Let me look.", any_task.calls), Reply("Both are done."))

    choice = send(client, **request).choices[0]
    assert (choice.message.content, choice.finish_reason) == ("Let me look.", "tool_calls")
    assert calls(choice) == [(call.name, call.arguments) for call in any_task.calls]
    messages += with_results(choice)
    assert send(client, **request).choices[0].message.content == "Both are done."

    sent = upstream.prompts[0]
    assert sorted(sent.names) == sorted(function["name"] for function in any_task.functions)
    assert len(json.dumps(sent.body["tools"])) < 0.97 * len(json.dumps(request["tools"]))
    assert sent.headers["authorization"] == "Bearer test-key"


def test_a_task_that_needs_a_hidden_tool_completes(gateway, upstream, task, send):
    client, messages = openai_client(gateway("high")), [user(task.question)]
    request = {"model": "m", "tools": task.tools("chat"), "messages": messages}
    upstream.script(*through_disclosure(HIDDEN_CALL), Reply("It is restored."), Reply("You are welcome."))

    completion = send(client, **request)
    assert calls(completion.choices[0]) == [(HIDDEN_CALL.name, HIDDEN_CALL.arguments)]
    assert completion.choices[0].finish_reason == "tool_calls"
    assert HIDDEN_CALL.name not in upstream.prompts[0].names

    messages += with_results(completion.choices[0])
    answer = send(client, **request).choices[0].message
    assert answer.content == "It is restored."
    messages += [answer, user("Thanks. Now export supplier 3.")]
    assert send(client, **request).choices[0].message.content == "You are welcome."
