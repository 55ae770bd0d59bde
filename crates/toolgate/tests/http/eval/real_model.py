"""Asks for a listing through the gateway at argv[1], whole and streamed. The model's command is never run."""

import json
import sys
from typing import Any

from openai import OpenAI

BASH = {
    "name": "bash",
    "description": "Run a shell command and return its output.",
    "parameters": {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]},
}
FILES = ["orchard.txt", "ledger.csv"]

client = OpenAI(base_url=sys.argv[1], api_key="unused", timeout=3600, max_retries=0)


def ask(messages: list[Any], streamed: bool) -> Any:
    tools = [{"type": "function", "function": BASH}]
    request: dict[str, Any] = {"model": "smollm3", "messages": messages, "tools": tools, "temperature": 0}
    if not streamed:
        return client.chat.completions.create(**request, max_tokens=96).choices[0]
    with client.chat.completions.stream(**request, max_tokens=96) as stream:
        return stream.get_final_completion().choices[0]


for streamed in (False, True):
    messages: list[Any] = [{"role": "user", "content": "List the files of this directory."}]
    first = ask(messages, streamed)
    assert first.finish_reason == "tool_calls", first
    [call] = first.message.tool_calls
    assert call.function.name == "bash" and "ls" in json.loads(call.function.arguments)["command"], call

    messages += [first.message, {"role": "tool", "tool_call_id": call.id, "content": "\n".join(FILES)}]
    second = ask(messages, streamed)
    assert second.finish_reason == "stop" and all(name in second.message.content for name in FILES), second
    print(f"streamed={streamed}: {call.function.arguments} -> {second.message.content!r}")
