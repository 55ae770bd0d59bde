"""What the scripted model does with one request."""

import uuid
from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:20]}"


@dataclass
class Call:
    name: str
    arguments: Json
    namespace: str | None = None
    id: str = field(default_factory=lambda: new_id("call"))


@dataclass
class Reply:
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    thinking: str = ""
    # A stream stops halfway, with an error event or by losing its connection.
    fault: Literal["error", "disconnect"] | None = None
    # Any status but 200 is an error, with `text` as its message.
    status: int = 200
    # A recorded body, sent in place of a rendered one.
    recorded: bytes | None = None
    # The silence after a stream's first chunk.
    pause_seconds: float = 0
    # What Chat's `usage` gives for the prompt, in place of the usual count.
    input_tokens: int | None = None

    @staticmethod
    def parse(fields: Json) -> "Reply":
        return Reply(**{**fields, "calls": [Call(**call) for call in fields.get("calls", [])]})


def through_disclosure(call: Call, thinking: str = "") -> list[Reply]:
    """The two replies with which a model looks up a hidden tool and calls it."""
    find = Call("find_tools", {"query": call.name.replace("_", " ")})
    wrapped = Call("call_tool", {"name": call.name, "arguments": call.arguments})
    return [Reply(calls=[find], thinking=thinking), Reply(calls=[wrapped], thinking=thinking)]
