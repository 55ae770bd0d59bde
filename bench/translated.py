"""The benchmark's Chat requests, as Messages and Responses clients would send them."""

import json
from typing import Any

Json = dict[str, Any]


def as_messages(chat: str) -> str:
    request = json.loads(chat)
    functions = (tool["function"] for tool in request["tools"])
    tools = [{"input_schema" if key == "parameters" else key: it[key] for key in it} for it in functions]
    return written(request | {"max_tokens": 1000, "messages": list(map(message, request["messages"])), "tools": tools})


def as_responses(chat: str) -> str:
    """With the whole history and nothing stored, as from Codex."""
    request = json.loads(chat)
    items = list(map(item, request.pop("messages")))
    tools = [{"type": "function", **tool["function"], "strict": False} for tool in request["tools"]]
    return written(request | {"store": False, "input": items, "tools": tools})


def message(chat: Json) -> Json:
    if chat["role"] == "tool":
        result = {"type": "tool_result", "tool_use_id": chat["tool_call_id"], "content": chat["content"]}
        return {"role": "user", "content": [result]}
    if "tool_calls" not in chat:
        return chat
    [call] = chat["tool_calls"]
    name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
    return {"role": "assistant", "content": [{"type": "tool_use", "id": call["id"], "name": name, "input": arguments}]}


def item(chat: Json) -> Json:
    if chat["role"] == "tool":
        return {"type": "function_call_output", "call_id": chat["tool_call_id"], "output": chat["content"]}
    if "tool_calls" not in chat:
        return chat
    [call] = chat["tool_calls"]
    return {"type": "function_call", "call_id": call["id"], **call["function"]}


def written(request: Json) -> str:
    return json.dumps(request, separators=(",", ":"), ensure_ascii=False)
