"""Writes a scripted reply in each API's shape: the whole body, and the events that stream it."""

import json
from collections.abc import Callable, Iterator

from .prompt import Api, Prompt
from .reply import Json, Reply, new_id

Rendered = tuple[Json, list[Json]]


def _pieces(text: str) -> list[str]:
    return [text[start : start + 7] for start in range(0, len(text), 7)]


def _chat(prompt: Prompt, reply: Reply) -> Rendered:
    head = {"id": new_id("chatcmpl"), "created": 1, "model": prompt.body["model"]}
    size = reply.input_tokens or 100
    usage = {"prompt_tokens": size, "completion_tokens": 10, "total_tokens": size + 10}
    finish = "tool_calls" if reply.calls else "stop"
    message: Json = {"role": "assistant", "content": reply.text or None}
    deltas: list[Json] = [{"role": "assistant"}]
    if reply.thinking:
        message["reasoning_content"] = reply.thinking
        deltas += [{"reasoning_content": piece} for piece in _pieces(reply.thinking)]
    deltas += [{"content": piece} for piece in _pieces(reply.text)]
    for index, call in enumerate(reply.calls):
        arguments, label = json.dumps(call.arguments), {"id": call.id, "type": "function"}
        message.setdefault("tool_calls", []).append({**label, "function": {"name": call.name, "arguments": arguments}})
        deltas.append({"tool_calls": [{"index": index, **label, "function": {"name": call.name, "arguments": ""}}]})
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": it}}]} for it in _pieces(arguments)]
    chunk = {**head, "object": "chat.completion.chunk"}
    events = [{**chunk, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    events.append({**chunk, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
    if prompt.body.get("stream_options", {}).get("include_usage"):
        events.append({**chunk, "choices": [], "usage": usage})
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}, events


def _item_events(index: int, item: Json) -> Iterator[Json]:
    place = {"output_index": index, "item_id": item["id"]}
    empty: Json = {"content": []} if item["type"] == "message" else {"arguments": ""}
    opened = {**item, **empty, "status": "in_progress"}
    yield {"type": "response.output_item.added", "output_index": index, "item": opened}
    if item["type"] == "message":
        part, place = item["content"][0], {**place, "content_index": 0}
        yield {"type": "response.content_part.added", **place, "part": {**part, "text": ""}}
        for piece in _pieces(part["text"]):
            yield {"type": "response.output_text.delta", **place, "delta": piece, "logprobs": []}
        yield {"type": "response.output_text.done", **place, "text": part["text"], "logprobs": []}
        yield {"type": "response.content_part.done", **place, "part": part}
    else:
        for piece in _pieces(item["arguments"]):
            yield {"type": "response.function_call_arguments.delta", **place, "delta": piece}
        finished = {"name": item["name"], "arguments": item["arguments"]}
        yield {"type": "response.function_call_arguments.done", **place, **finished}
    yield {"type": "response.output_item.done", "output_index": index, "item": item}


def _responses(prompt: Prompt, reply: Reply) -> Rendered:
    output: list[Json] = []
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        output.append({"type": "message", "id": new_id("msg"), "role": "assistant", "content": content})
    for call in reply.calls:
        target = {"name": call.name, **({"namespace": call.namespace} if call.namespace else {})}
        ids = {"id": new_id("fc"), "call_id": call.id}
        output.append({"type": "function_call", **ids, **target, "arguments": json.dumps(call.arguments)})
    output = [{**item, "status": "completed"} for item in output]
    echoed = {"model": prompt.body["model"], "tools": prompt.body.get("tools", []), "tool_choice": "auto"}
    head = {"id": new_id("resp"), "object": "response", "created_at": 1, "parallel_tool_calls": True, **echoed}
    details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110, **details}
    whole = {**head, "status": "completed", "output": output, "usage": usage}
    events = [
        {"type": "response.created", "response": {**head, "status": "in_progress", "output": []}},
        *(event for index, item in enumerate(output) for event in _item_events(index, item)),
        {"type": "response.completed", "response": whole},
    ]
    return whole, [{**event, "sequence_number": number} for number, event in enumerate(events)]


def _block_events(index: int, block: Json) -> Iterator[Json]:
    empty: Json
    if block["type"] == "tool_use":
        empty = {"input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": it} for it in _pieces(json.dumps(block["input"]))]
    else:
        kind = block["type"]
        empty, deltas = {kind: ""}, [{"type": f"{kind}_delta", kind: piece} for piece in _pieces(block[kind])]
    if "signature" in block:
        empty["signature"] = ""
        deltas.append({"type": "signature_delta", "signature": block["signature"]})
    yield {"type": "content_block_start", "index": index, "content_block": {**block, **empty}}
    yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop", "index": index}


def _messages(prompt: Prompt, reply: Reply) -> Rendered:
    content: list[Json] = []
    if reply.thinking:
        signature = prompt.signature(len(prompt.history))
        content.append({"type": "thinking", "thinking": reply.thinking, "signature": signature})
    if reply.text:
        content.append({"type": "text", "text": reply.text})
    content += [{"type": "tool_use", "id": it.id, "name": it.name, "input": it.arguments} for it in reply.calls]
    usage = {"input_tokens": 100, "output_tokens": 10}
    head = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": prompt.body["model"], "usage": usage}
    stop = {"stop_reason": "tool_use" if reply.calls else "end_turn", "stop_sequence": None}
    events: list[Json] = [
        {"type": "message_start", "message": {**head, "content": [], "stop_reason": None, "stop_sequence": None}},
        {"type": "ping"},
        *(event for index, block in enumerate(content) for event in _block_events(index, block)),
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 10}},
        {"type": "message_stop"},
    ]
    return {**head, "content": content, **stop}, events


RENDERERS: dict[Api, Callable[[Prompt, Reply], Rendered]] = {
    "chat": _chat,
    "responses": _responses,
    "messages": _messages,
}


def error(api: Api, message: str) -> Json:
    """An error, as a body or as an event."""
    if api == "chat":
        return {"error": {"message": message, "type": "api_error", "param": None, "code": None}}
    return {"type": "error", "error": {"type": "api_error", "message": message}}


def frames(api: Api, events: list[Json], reply: Reply) -> list[bytes]:
    """The events as they go on the wire, up to the reply's fault."""
    if reply.fault:
        events = events[: len(events) // 2] + ([error(api, "the model fell over")] if reply.fault == "error" else [])
    if api == "chat":
        ending = [] if reply.fault else [b"data: [DONE]\n\n"]
        return [f"data: {json.dumps(event)}\n\n".encode() for event in events] + ending
    return [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in events]
