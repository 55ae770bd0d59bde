import asyncio
import json
import sys
from pathlib import Path

import pytest
from agents import Agent, OpenAIProvider, RunConfig, Runner, set_tracing_disabled
from agents.mcp import MCPServerStdio
from openai import AsyncOpenAI

from harness.catalog import QUESTION
from harness.reply import Call, Reply, through_disclosure
from sdks import OPTIONS

set_tracing_disabled(True)

MCP_SERVER = {"command": sys.executable, "args": ["-m", "harness.mcp_server"], "cwd": Path(__file__).parent}


async def run_agent(origin, *, streamed, strict=False, responses=True):
    client = AsyncOpenAI(base_url=f"{origin}/v1", api_key="test-key", **OPTIONS)
    config = RunConfig(model="m", model_provider=OpenAIProvider(openai_client=client, use_responses=responses))
    async with client, MCPServerStdio(MCP_SERVER, client_session_timeout_seconds=60) as server:
        agent = Agent("clerk", instructions="Keep the books.", mcp_servers=[server])
        agent.mcp_config = {"convert_schemas_to_strict": strict}
        if not streamed:
            return await Runner.run(agent, QUESTION, run_config=config)
        run = Runner.run_streamed(agent, QUESTION, run_config=config)
        async for _ in run.stream_events():
            pass
        return run


@pytest.mark.parametrize(
    "mode",
    [{"streamed": False}, {"streamed": True, "strict": True}, {"streamed": True, "responses": False}],
    ids=["whole", "streamed-strict", "streamed-chat"],
)
def test_an_agent_runs_a_hidden_tool_of_its_mcp_server(gateway, upstream, mode):
    upstream.script(Reply(calls=[Call("get_invoice", {"record_number": 7})]))
    upstream.script(*through_disclosure(Call("restore_webhook", {"record_number": 12})), Reply("It is restored."))

    run = asyncio.run(run_agent(gateway("high"), **mode))

    assert run.final_output == "It is restored."
    called = [item.raw_item.name for item in run.new_items if item.type == "tool_call_item"]
    assert called == ["get_invoice", "restore_webhook"]
    assert "restore_webhook" not in upstream.prompts[0].names
    assert "restore_webhook ran on record 12" in json.dumps(upstream.prompts[-1].history[-1])


def test_an_agent_gets_the_dry_run_report(gateway):
    assert "dry run" in asyncio.run(run_agent(gateway(provider=None), streamed=True)).final_output
