"""A meter in front of the gateway prices a request by its standard `usage`."""

import os

import pytest

from harness.catalog import HIDDEN_CALL
from harness.reply import through_disclosure
from sdks import user

# Otherwise the import fetches a price list.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
import litellm

PRICES = {"input_cost_per_token": 1.0, "output_cost_per_token": 1000.0}


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(("provider", "path"), [("openai", "/v1"), ("anthropic", "")])
@pytest.mark.parametrize(("usage", "input_tokens"), [("context", 100), ("billed", 200)])
def test_litellm_prices_hidden_rounds_when_usage_is_billed(
    gateway, upstream, task, usage, input_tokens, provider, path, stream
):
    origin = gateway(tool_compression={"level": "high", "usage": usage})
    upstream.script(*through_disclosure(HIDDEN_CALL))
    reply = litellm.completion(
        model=f"{provider}/m",
        api_base=origin + path,
        api_key="test-key",
        messages=[user(task.question)],
        tools=task.tools("chat"),
        **({"stream": True, "stream_options": {"include_usage": True}} if stream else {}),
    )
    if stream:
        reply = litellm.stream_chunk_builder(list(reply))

    assert reply.choices[0].message.tool_calls[0].function.name == HIDDEN_CALL.name
    cost = litellm.completion_cost(reply, custom_llm_provider=provider, custom_cost_per_token=PRICES)
    assert cost == input_tokens + 20 * 1000
