import socket

import anthropic
import openai
import pytest

from harness.catalog import HIDDEN_CALL
from harness.reply import Reply, through_disclosure
from sdks import anthropic_client, openai_client, user

SDK = {"chat": openai, "responses": openai, "messages": anthropic}

pytestmark = pytest.mark.parametrize("api", SDK)


def ask(api, origin, task, *, streamed=True):
    """The text of the reply, by the SDK's stream helper or whole."""
    request = {
        "model": "m",
        "tools": task.tools(api),
        "input" if api == "responses" else "messages": [user(task.question)],
    }
    if api == "messages":
        endpoint, request["max_tokens"] = anthropic_client(origin).messages, 100
    else:
        endpoint = openai_client(origin).responses if api == "responses" else openai_client(origin).chat.completions
    if streamed:
        with endpoint.stream(**request) as stream:
            kind = {"chat": "completion", "responses": "response", "messages": "message"}[api]
            reply = getattr(stream, f"get_final_{kind}")()
    else:
        reply = endpoint.create(**request)
    if api == "chat":
        return reply.choices[0].message.content
    return reply.output_text if api == "responses" else reply.content[0].text


@pytest.mark.parametrize("streamed", [False, True])
def test_the_dry_run_answers_with_its_report(gateway, task, api, streamed):
    text = ask(api, gateway(provider=None), task, streamed=streamed)
    assert "dry run" in text
    assert str(len(task.functions)) in text


def test_a_wrong_key_raises_an_authentication_error(gateway, task, api):
    with pytest.raises(SDK[api].AuthenticationError, match=r"server\.api_keys") as raised:
        ask(api, gateway(server={"api_keys": ["another-key"]}), task)
    error = raised.value.body["error"] if api == "messages" else raised.value.body
    assert error["type"] == "authentication_error"


def test_a_body_over_the_limit_raises_a_413(gateway, task, api):
    with pytest.raises(SDK[api].APIStatusError, match="max_body_size") as raised:
        ask(api, gateway(server={"max_body_size": "4KB"}), task)
    assert raised.value.status_code == 413


def test_an_unreachable_upstream_raises_a_502(gateway, task, api):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(SDK[api].InternalServerError, match="could not be reached") as raised:
            ask(api, gateway(provider=f"http://127.0.0.1:{deaf.getsockname()[1]}"), task)
    assert raised.value.status_code == 502


def test_the_upstreams_rate_limit_raises_a_rate_limit_error(gateway, upstream, task, api):
    upstream.script(Reply("slow down", status=429))
    with pytest.raises(SDK[api].RateLimitError, match="slow down"):
        ask(api, gateway("high"), task)


@pytest.mark.parametrize("level", ["medium", "high"])
@pytest.mark.parametrize(("fault", "cause"), [("error", "the model fell over"), ("disconnect", "upstream")])
def test_a_stream_that_fails_halfway_raises(gateway, upstream, task, api, level, fault, cause):
    upstream.script(Reply("This sentence is never going to reach its end.", fault=fault))
    with pytest.raises(SDK[api].APIError, match=cause):
        ask(api, gateway(level), task)


@pytest.mark.parametrize("streamed", [False, True])
def test_a_refusal_in_a_hidden_round_raises(gateway, upstream, task, api, streamed):
    upstream.script(through_disclosure(HIDDEN_CALL)[0], Reply("slow down", status=429))
    with pytest.raises(SDK[api].APIError, match="slow down"):
        ask(api, gateway("high"), task, streamed=streamed)
