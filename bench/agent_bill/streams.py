"""Writes the model's reply as a stream of the request's API, with the usage that the cache gave."""

from harness import render
from harness.prompt import Api, Prompt
from harness.reply import Call, Json, Reply, new_id

from .cache import Usage
from .model import Wanted

THOUGHT = "I know what to do next."


def _usage_fields(api: Api, usage: Usage, output: int) -> Json:
    if api == "messages":
        cached = {"cache_read_input_tokens": usage.read, "cache_creation_input_tokens": usage.written}
        return {"input_tokens": usage.fresh, **cached, "output_tokens": output}
    inward, outward = ("prompt", "completion") if api == "chat" else ("input", "output")
    return {
        f"{inward}_tokens": usage.total,
        f"{inward}_tokens_details": {"cached_tokens": usage.read},
        f"{outward}_tokens": output,
        "total_tokens": usage.total + output,
    }


def _custom_call_events(prompt: Prompt, call: Wanted) -> list[Json]:
    item = {"type": "custom_tool_call", "id": new_id("ctc"), "call_id": new_id("call"), "status": "completed"}
    item |= {"name": call.name, "input": str(call.arguments)}
    item |= {"namespace": call.namespace} if call.namespace else {}
    _, (created, completed) = render.RENDERERS["responses"](prompt, Reply())
    completed["response"]["output"] = [item]
    events = [
        created,
        {"type": "response.output_item.added", "output_index": 0, "item": {**item, "input": ""}},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        completed,
    ]
    return [{**event, "sequence_number": number} for number, event in enumerate(events)]


def _events(prompt: Prompt, said: Wanted | str) -> list[Json]:
    if isinstance(said, str):
        reply = Reply(said)
    elif isinstance(said.arguments, str):
        return _custom_call_events(prompt, said)
    else:
        # A thinking block is signed over the prompt, so a gateway that changes the prefix is caught.
        # Answers have none, because Claude Code carries the last one over a compaction.
        thinks = prompt.body.get("thinking", {}).get("type") in ("adaptive", "enabled")
        reply = Reply(calls=[Call(said.name, said.arguments, said.namespace)], thinking=THOUGHT if thinks else "")
    return render.RENDERERS[prompt.api](prompt, reply)[1]


def stream(prompt: Prompt, said: Wanted | str, usage: Usage, output_tokens: int) -> bytes:
    events = _events(prompt, said)
    for event in events:
        holder = event.get("message") or event.get("response") or event
        if "usage" in holder:
            holder["usage"] = holder["usage"] | _usage_fields(prompt.api, usage, output_tokens)
    return b"".join(render.frames(prompt.api, events, Reply()))
