"""Replays recorded replies of SmolLM3 on llama-server through a group with `tool_format: xml_tools`."""

import json

import openai
import pytest

from harness.catalog import shared
from harness.reply import Reply
from sdks import openai_client, user

CAPTURES = shared("real-model/captures")
GROUP = {"models": ["smollm3"], "tool_format": "xml_tools"}
LS = [("bash", {"command": "ls"})]

pytestmark = pytest.mark.skipif(CAPTURES is None, reason="needs the folder in TOOLGATE_TEST_SHARED")


def recorded(name, status=200):
    [path] = CAPTURES.glob(f"{name}.response.*")
    return Reply(recorded=path.read_bytes(), status=status)


@pytest.fixture
def ask(gateway):
    client = openai_client(gateway(model_groups={"smol": GROUP}))
    tools = json.loads((CAPTURES / "a_plain_tools.request.json").read_bytes())["tools"]

    def send(*history, streamed):
        request = {"model": "smollm3", "tools": tools, "messages": [user("List the files."), *history]}
        if not streamed:
            return client.chat.completions.create(**request).choices[0]
        with client.chat.completions.stream(**request) as stream:
            return stream.until_done().current_completion_snapshot.choices[0]

    return send


def calls(choice):
    return [(call.function.name, json.loads(call.function.arguments)) for call in choice.message.tool_calls or []]


@pytest.mark.parametrize(
    ("capture", "expected"),
    [
        ("a_plain_tools", LS),
        ("a_plain_tools_stream", LS),
        ("b_xml_wrapped", LS),
        ("b_xml_wrapped_stream", LS),
        ("c_followup_native_tool_calls", LS),
        ("c_followup_text", LS),
        ("c_followup_text_stream", LS),
        ("xmlonly_b_xml", LS),
        ("b_two_calls_stream", [("get_weather", {"city": "Paris"}), ("get_weather", {"city": "Zürich"})]),
        ("e_thinking_stream", [("get_weather", {"city": "Paris"})]),
    ],
)
def test_calls_written_as_text_arrive_as_tool_calls(ask, upstream, capture, expected):
    upstream.script(recorded(capture))
    choice = ask(streamed=capture.endswith("_stream"))
    assert (calls(choice), choice.finish_reason) == (expected, "tool_calls")
    assert len({call.id for call in choice.message.tool_calls}) == len(expected)
    assert not (choice.message.content or "").strip()
    sent = upstream.prompts[0].body
    assert "tools" not in sent
    assert "get_weather" in json.dumps(sent["chat_template_kwargs"]["xml_tools"])


@pytest.mark.parametrize("suffix", ["", "_stream"])
def test_a_call_and_its_result_go_back_as_text(ask, upstream, suffix):
    upstream.script(recorded(f"b_xml_wrapped{suffix}"), Reply("There is one file."))
    message = ask(streamed=bool(suffix)).message
    result = {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": "README.md"}
    assert ask(message, result, streamed=bool(suffix)).message.content == "There is one file."
    call, answer = upstream.prompts[1].history[1:]
    assert "<tool_call>" in call["content"]
    assert "README.md" in answer["content"]


@pytest.mark.parametrize("suffix", ["", "_stream"])
def test_a_cut_call_goes_back_to_the_model(ask, upstream, suffix):
    upstream.script(recorded(f"d_cut{suffix}"), recorded(f"b_xml_wrapped{suffix}"))
    assert calls(ask(streamed=bool(suffix))) == LS


@pytest.mark.parametrize(
    ("capture", "tries", "text"),
    [
        ("d_cut", 3, '{"name": "bash"'),
        ("d_cut_stream", 3, '{"name": "bash"'),
        ("b_system_override", 1, "As a coding agent"),
        ("xmlonly_a_plain_tools", 1, "I'm sorry"),
    ],
)
def test_a_reply_with_no_whole_call_stays_text(ask, upstream, capture, tries, text):
    upstream.script(*[recorded(capture)] * tries)
    choice = ask(streamed=capture.endswith("_stream"))
    assert (calls(choice), choice.finish_reason) == ([], "length")
    assert text in choice.message.content


def test_reasoning_that_is_cut_off_in_the_text_arrives_as_reasoning(ask, upstream):
    upstream.script(recorded("e_thinking_format_none_stream"))
    choice = ask(streamed=True)
    assert (calls(choice), choice.finish_reason, choice.message.content) == ([], "length", None)
    assert choice.message.reasoning_content.startswith("Okay, the user")


def test_the_servers_error_in_mid_stream_raises(ask, upstream):
    upstream.script(recorded("f_midstream_bad_utf8_stream"))
    with pytest.raises(openai.APIError, match="Failed to parse input"):
        ask(streamed=True)


def test_an_over_long_prompt_raises_a_bad_request_error(ask, upstream):
    upstream.script(recorded("f_too_long", status=400))
    with pytest.raises(openai.BadRequestError, match="exceeds the available context size"):
        ask(streamed=True)
