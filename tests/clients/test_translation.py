"""The official SDKs, against an upstream that serves only Chat Completions."""

import asyncio
import json

import anthropic
import openai
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import BaseModel, TypeAdapter

from harness.catalog import HIDDEN_CALL, shared
from harness.reply import Call, Reply, through_disclosure
from sdks import anthropic_client, openai_client, user
from test_agents_sdk import run_agent

THOUGHT = "That tool is not in my list."
FULL = "request (6069 tokens) exceeds the available context size (4096 tokens), try increasing it"


@pytest.fixture
def translating(gateway, upstream):
    upstream.serve_only_chat()
    providers = {"main": {"base_url": upstream.url, "api": "chat"}}
    return lambda level="medium", **config: gateway(level, providers=providers, **config)


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def streamed(request):
    return request.param


def message_from(origin, streamed, **request):
    """Also holds every event and body to the SDK's types, which the SDK itself does not."""
    client, request = anthropic_client(origin), {"model": "m", "max_tokens": 100, **request}
    if not streamed:
        return anthropic.types.Message.model_validate(client.messages.create(**request).to_dict())
    with client.messages.stream(**request) as stream:
        for event in stream:
            if event.type in ("message_start", "content_block_start", "content_block_delta", "message_delta"):
                TypeAdapter(anthropic.types.RawMessageStreamEvent).validate_python(event.to_dict())
        return stream.get_final_message()


def response_from(origin, streamed, **request):
    client, request = openai_client(origin), {"model": "m", **request}
    if not streamed:
        return Response.model_validate(client.responses.create(**request).to_dict())
    with client.responses.stream(**request) as stream:
        for event in stream:
            TypeAdapter(ResponseStreamEvent).validate_python(event.to_dict(warnings=False))
            if event.type == "response.incomplete":
                return event.response
        return stream.get_final_response()


def test_a_messages_task_that_needs_a_hidden_tool_completes(translating, upstream, task, streamed):
    origin, messages = translating("high"), [user(task.question)]
    request = {"system": "Keep the books.", "tools": task.tools("messages"), "messages": messages}
    upstream.script(*through_disclosure(HIDDEN_CALL, THOUGHT), Reply("It is restored."), Reply("You are welcome."))

    message = message_from(origin, streamed, **request)
    thought, call = message.content
    assert THOUGHT in thought.thinking
    assert (call.name, call.input, message.stop_reason) == (HIDDEN_CALL.name, HIDDEN_CALL.arguments, "tool_use")
    assert (message.usage.input_tokens, message.usage.output_tokens) == (100, 20)
    assert HIDDEN_CALL.name not in upstream.prompts[0].names

    result = {"type": "tool_result", "tool_use_id": call.id, "content": "ok"}
    messages += [{"role": "assistant", "content": message.content}, user([result])]
    message = message_from(origin, streamed, **request)
    assert message.content[0].text == "It is restored."
    assert THOUGHT in upstream.prompts[-1].history[-2]["reasoning_content"]
    messages += [{"role": "assistant", "content": message.content}, user("Thanks. Now export supplier 3.")]
    assert message_from(origin, streamed, **request).content[0].text == "You are welcome."


@pytest.mark.parametrize("stored", [False, True], ids=["replayed", "stored"])
def test_a_responses_task_that_needs_a_hidden_tool_completes(translating, upstream, task, streamed, stored):
    origin = translating("high")
    tools = [{"type": "namespace", "name": "office", "description": "Records.", "tools": task.tools("responses")}]
    flat = Call(f"office__{HIDDEN_CALL.name}", HIDDEN_CALL.arguments)
    upstream.script(*through_disclosure(flat, THOUGHT), Reply("It is restored."))

    first = response_from(origin, streamed, tools=tools, input=task.question, store=stored)
    thought, call = first.output
    assert THOUGHT in thought.summary[0].text
    assert (call.namespace, call.name, json.loads(call.arguments)) == ("office", HIDDEN_CALL.name, flat.arguments)
    assert flat.name not in upstream.prompts[0].names

    result = {"type": "function_call_output", "call_id": call.call_id, "output": "ok"}
    if stored:
        request = {"previous_response_id": first.id, "input": [result]}
    else:
        request = {"input": [user(task.question), *first.output, result]}
    assert response_from(origin, streamed, tools=tools, **request).output_text == "It is restored."


def test_parallel_calls_of_every_kind_arrive(translating, upstream, streamed):
    origin, patch = translating(), '*** Begin Patch\n+"é"\n*** End Patch'
    calls = [Call("apply_patch", {"input": patch}), Call("tool_search", {"query": "maps"}), Call("look", {})]
    tools = [
        {"type": "custom", "name": "apply_patch"},
        {"type": "tool_search", "execution": "client"},
        {"type": "function", "name": "look", "parameters": {"type": "object"}, "strict": False},
    ]
    upstream.script(Reply("All three.", calls))
    _, freeform, search, function = response_from(origin, streamed, tools=tools, input="Go.").output
    assert (freeform.input, search.arguments, function.arguments) == (patch, {"query": "maps"}, "{}")


def test_structured_output_is_parsed(translating, upstream):
    class Tide(BaseModel):
        port: str

    origin = translating()
    upstream.script(Reply('{"port": "Brest"}'), Reply('{"port": "Cork"}'))
    response = openai_client(origin).responses.parse(model="m", input="Where?", text_format=Tide)
    message = anthropic_client(origin).messages.parse(
        model="m", max_tokens=9, messages=[user("Where?")], output_format=Tide
    )
    assert (response.output_parsed.port, message.parsed_output.port) == ("Brest", "Cork")
    for prompt in upstream.prompts:
        assert prompt.body["response_format"]["json_schema"]["schema"]["required"] == ["port"]


def test_a_call_that_is_cut_short_breaks_no_accumulator(translating, upstream):
    call = {"index": 0, "id": "c", "function": {"name": "look", "arguments": '{"path": oops'}}
    chunk = {"choices": [{"index": 0, "delta": {"tool_calls": [call]}, "finish_reason": "length"}]}
    upstream.script(*[Reply(recorded=f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())] * 2)
    origin = translating("off")
    message = message_from(origin, True, messages=[user("Go.")])
    assert (message.stop_reason, message.content[0].input) == ("max_tokens", {"INVALID_JSON": '{"path": oops'})
    response = response_from(origin, True, input="Go.")
    assert (response.incomplete_details.reason, response.output[0].status) == ("max_output_tokens", "incomplete")


@pytest.mark.parametrize("capture", ["b_two_calls_stream", "b_xml_wrapped_stream", "e_thinking_stream"])
def test_smollm3s_recorded_calls_reach_both_sdks(gateway, upstream, capture):
    folder = shared("real-model/captures") or pytest.skip("needs the folder in TOOLGATE_TEST_SHARED")
    recorded = (folder / f"{capture}.response.sse").read_bytes()
    chunks = [json.loads(line[6:]) for line in recorded.splitlines() if line.startswith(b"data: {")]
    written = "".join(it["delta"].get("content") or "" for chunk in chunks for it in chunk["choices"])
    calls = [json.loads(block.partition("</")[0]) for block in written.split("<tool_call>")[1:]]
    assert calls
    names = sorted({call["name"] for call in calls})
    upstream.serve_only_chat()
    upstream.script(Reply(recorded=recorded), Reply(recorded=recorded))
    origin = gateway(model_groups={"small": {"models": ["m"], "tool_format": "xml_tools"}})

    tools = [{"name": name, "input_schema": {"type": "object"}} for name in names]
    blocks = message_from(origin, True, tools=tools, messages=[user("Go.")]).content
    assert [{"name": it.name, "arguments": it.input} for it in blocks if it.type == "tool_use"] == calls
    tools = [{"type": "function", "name": name, "parameters": {"type": "object"}, "strict": False} for name in names]
    items = [it for it in response_from(origin, True, tools=tools, input="Go.").output if it.type == "function_call"]
    assert [{"name": it.name, "arguments": json.loads(it.arguments)} for it in items] == calls


def test_a_full_context_raises_in_each_sdks_terms(translating, upstream, streamed):
    origin = translating()
    upstream.script(Reply(FULL, status=400), Reply(FULL, status=400))
    with pytest.raises(anthropic.BadRequestError, match="prompt is too long: 6069 tokens > 4096 maximum"):
        message_from(origin, streamed, messages=[user("Go.")])
    with pytest.raises(openai.APIError) as raised:
        response_from(origin, streamed, input="Go.")
    assert raised.value.code == "context_length_exceeded"


@pytest.mark.parametrize("fault", ["error", "disconnect"])
def test_a_stream_that_fails_halfway_raises(translating, upstream, fault):
    origin, words = translating(), "fell over" if fault == "error" else "upstream"
    upstream.script(*[Reply("This sentence is never going to reach its end.", fault=fault)] * 2)
    with pytest.raises(anthropic.APIStatusError, match=words):
        message_from(origin, True, messages=[user("Go.")])
    with pytest.raises(openai.APIError, match=words):
        response_from(origin, True, input="Go.")


def test_tokens_are_counted_without_the_upstream(translating):
    origin, text = translating(), "word " * 500
    by_messages = anthropic_client(origin).messages.count_tokens(model="m", messages=[user(text)]).input_tokens
    assert by_messages == openai_client(origin).responses.input_tokens.count(model="m", input=text).input_tokens
    assert 500 <= by_messages <= 510


def test_an_agent_runs_a_hidden_tool_of_its_mcp_server(translating, upstream, streamed):
    upstream.script(*through_disclosure(Call("restore_webhook", {"record_number": 12}), THOUGHT), Reply("Restored."))
    # Without a budget, a catalogue this small is cheaper to send whole.
    origin = translating(tool_compression={"level": "high", "semantic_retrieval": {"token_budget": 1000}})
    assert asyncio.run(run_agent(origin, streamed=streamed)).final_output == "Restored."
    assert "restore_webhook ran on record 12" in json.dumps(upstream.prompts[-1].history[-1])
