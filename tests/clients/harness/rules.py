"""The rules for which providers refuse a request, and one for which they charge: a changed prefix."""

import json
import re
from collections.abc import Iterator

from .prompt import Prompt, blocks
from .reply import Json, Reply

MAX_CHAT_TOOLS = 128


def violations(prompt: Prompt, previous: Prompt | None, reply: Reply) -> Iterator[str]:
    yield from _tools(prompt)
    # Under `xml_tools` the earlier calls are text, and the server pairs nothing.
    if "xml_tools" not in prompt.body.get("chat_template_kwargs", {}):
        yield from _pairing(prompt)
    yield from _thinking(prompt)
    yield from _reachable(prompt, reply)
    if previous:
        yield from prefix_changes(prompt, previous)


def _tools(prompt: Prompt) -> Iterator[str]:
    if prompt.api == "chat" and "tools" in prompt.body and not 0 < len(prompt.body["tools"]) <= MAX_CHAT_TOOLS:
        yield f"tools must have 1 to {MAX_CHAT_TOOLS} entries"
    for function in prompt.functions:
        name, schema = function["name"], function.get("parameters") or {"type": "object"}
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
            yield f"invalid tool name {name!r}"
        if schema.get("type") != "object" or schema.keys() & {"anyOf", "oneOf", "allOf"}:
            yield f"the schema of {name} is not an object"
        if function.get("strict") and not all(_is_closed(part, prompt) for part in _objects(schema)):
            yield f"the schema of {name} is not valid in strict mode"


def _objects(schema: Json) -> Iterator[Json]:
    if schema.get("type") == "object":
        yield schema
    named = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values()]
    for child in [*named, *schema.get("anyOf", []), schema.get("items")]:
        if isinstance(child, dict):
            yield from _objects(child)


def _is_closed(schema: Json, prompt: Prompt) -> bool:
    all_required = set(schema.get("required", [])) == set(schema.get("properties", {}))
    return schema.get("additionalProperties") is False and (all_required or prompt.api == "messages")


def _calls_and_results(prompt: Prompt, item: Json) -> tuple[list[str], list[str]]:
    if prompt.api == "chat":
        results = [item["tool_call_id"]] if item["role"] == "tool" else []
        return [call["id"] for call in item.get("tool_calls") or []], results
    if prompt.api == "responses":
        ids = [item["call_id"]] if "call_id" in item else []
        return ([], ids) if item.get("type", "").endswith("_output") else (ids, [])
    calls = [block["id"] for block in blocks(item) if block["type"] == "tool_use"]
    return calls, [block["tool_use_id"] for block in blocks(item) if block["type"] == "tool_result"]


def _pairing(prompt: Prompt) -> Iterator[str]:
    waiting: set[str] = set()
    for item in prompt.history:
        calls, results = _calls_and_results(prompt, item)
        yield from (f"the result {result} answers no call" for result in results if result not in waiting)
        waiting -= set(results)
        # Responses alone lets other items stand between a call and its result.
        if waiting and prompt.api != "responses" and item["role"] != "tool":
            break
        waiting |= set(calls)
    yield from (f"the call {call} has no result" for call in sorted(waiting))


def _thinking(prompt: Prompt) -> Iterator[str]:
    if prompt.api != "messages":
        return
    for position, message in enumerate(prompt.history):
        signatures = {block["signature"] for block in blocks(message) if block["type"] == "thinking"}
        if signatures - {prompt.signature(position)}:
            yield f"messages.{position}: a thinking block is bound to another prefix"


def _reachable(prompt: Prompt, reply: Reply) -> Iterator[str]:
    """The script may not do what a model could not: call a tool that it has never been shown."""
    for call in reply.calls:
        if call.name not in prompt.names:
            yield f"the script calls {call.name}, which was not offered"
        elif call.name == "call_tool":
            shown = json.dumps(prompt.history)
            words = [call.arguments["name"], *call.arguments["arguments"]]
            if not all(word in shown for word in words):
                yield f"the script calls {words[0]}, which was not described"


def prefix_changes(prompt: Prompt, previous: Prompt) -> Iterator[str]:
    now = prompt.parts()
    for position, before in enumerate(previous.parts()):
        after = now[position] if position < len(now) else "nothing"
        if after != before:
            yield f"the prefix changed at part {position}: {before[:400]} became {after[:400]}"
            return
