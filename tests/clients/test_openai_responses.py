import json

import pytest

from harness.catalog import HIDDEN_CALL
from harness.reply import Reply, through_disclosure
from sdks import openai_client, user


def whole(client, **request):
    return client.responses.create(**request)


def stream_helper(client, **request):
    with client.responses.stream(**request) as stream:
        events = list(stream)
        response = stream.get_final_response()
    numbers = [event.sequence_number for event in events]
    assert numbers == list(range(len(events)))
    done = [(event.output_index, event.item.id) for event in events if event.type == "response.output_item.done"]
    assert done == [(index, item.id) for index, item in enumerate(response.output)]
    assert {event.response.id for event in events if hasattr(event, "response")} == {response.id}
    return response


def result(call):
    return {"type": "function_call_output", "call_id": call.call_id, "output": "ok"}


pytestmark = pytest.mark.parametrize("send", [whole, stream_helper])


@pytest.mark.parametrize("history", ["resent", "previous_response_id"])
def test_a_task_that_needs_a_hidden_tool_completes(gateway, upstream, task, send, history):
    client = openai_client(gateway("high"))
    request = {"model": "m", "tools": task.tools("responses"), "input": [user(task.question)]}
    find, wrapped = through_disclosure(HIDDEN_CALL)
    find.text = "I need another tool."
    upstream.script(find, wrapped, Reply("It is restored."), Reply("You are welcome."))

    def follow(response, item):
        if history == "resent":
            request["input"] += [*response.output, item]
        else:
            request.update(previous_response_id=response.id, input=[item])
        return send(client, **request)

    response = send(client, **request)
    _, call = response.output
    assert response.output_text == "I need another tool."
    assert (call.name, json.loads(call.arguments)) == (HIDDEN_CALL.name, HIDDEN_CALL.arguments)
    assert HIDDEN_CALL.name not in upstream.prompts[0].names

    response = follow(response, result(call))
    assert response.output_text == "It is restored."
    assert follow(response, user("Thanks. Now export supplier 3.")).output_text == "You are welcome."


def test_the_response_does_not_list_the_gateways_own_tools(gateway, upstream, task, send):
    upstream.script(Reply("Hello."))
    response = send(openai_client(gateway("high")), model="m", tools=task.tools("responses"), input=task.question)
    assert "find_tools" in upstream.prompts[0].names
    assert not {tool.name for tool in response.tools} & {"find_tools", "call_tool"}
