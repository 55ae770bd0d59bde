"""One view of a request to any of the three APIs: what the model would be shown."""

import hashlib
import json
from dataclasses import dataclass
from typing import Any, Literal

from .reply import Json

Api = Literal["chat", "responses", "messages"]


def _without_markers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_markers(member) for key, member in value.items() if key != "cache_control"}
    return [_without_markers(item) for item in value] if isinstance(value, list) else value


def blocks(message: Json) -> list[Json]:
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


@dataclass
class Prompt:
    api: Api
    body: Json
    headers: dict[str, str]
    # The whole conversation, with the part that `previous_response_id` stands for.
    history: list[Json]

    @property
    def functions(self) -> list[Json]:
        """The function tools, flat and out of their namespaces."""
        tools = [member for tool in self.body.get("tools") or [] for member in tool.get("tools", [tool])]
        if self.api == "messages":
            return [{**tool, "parameters": tool["input_schema"]} for tool in tools if "input_schema" in tool]
        return [tool.get("function", tool) for tool in tools if tool.get("type") == "function"]

    @property
    def names(self) -> list[str]:
        return [function["name"] for function in self.functions]

    def parts(self) -> list[str]:
        """The prompt in the order in which a provider caches it. Key order counts; cache markers do not."""
        tools = self.body.get("tools") or self.body.get("chat_template_kwargs", {}).get("xml_tools") or []
        # A deferred tool enters the prompt where it is loaded, so a client may add one at any time.
        tools = [tool for tool in tools if not (isinstance(tool, dict) and tool.get("defer_loading"))]
        system = self.body.get("system") or self.body.get("instructions")
        history = self.history
        if self.api == "messages":
            history = [{"role": message["role"], "content": blocks(message)} for message in history]
        return [json.dumps(_without_markers(part)) for part in [tools, system, *history]]

    def signature(self, messages: int) -> str:
        """What binds a thinking block to the tools, the system text and this many messages before it."""
        return hashlib.sha256("\n".join(self.parts()[: 2 + messages]).encode()).hexdigest()
