"""What a request puts in front of the model, as blocks of text in the order in which a provider caches them."""

import json
from dataclasses import dataclass, field

from harness.prompt import Prompt, blocks
from harness.reply import Json

# Claude Code's first system block differs in each conversation. The provider keeps it out of the prompt.
ATTRIBUTION = "x-anthropic-billing-header"


@dataclass(frozen=True)
class Block:
    # "tools" for a definition, "result" for a tool's result, or else the message's role.
    role: str
    text: str
    is_marked: bool = False


@dataclass(frozen=True)
class Listed:
    """A tool that the model can call by its own name."""

    name: str
    namespace: str | None
    parameters: frozenset[str]


def full_name(name: str, namespace: str | None) -> str:
    return f"{namespace}__{name}" if namespace else name


def _written(value: Json) -> str:
    shown = {key: member for key, member in value.items() if key != "cache_control"}
    return json.dumps(shown, separators=(",", ":"), ensure_ascii=False)


@dataclass
class Context:
    blocks: list[Block] = field(default_factory=list)
    listed: dict[str, Listed] = field(default_factory=dict)
    # These cost nothing until a message refers to them.
    deferred: dict[str, Json] = field(default_factory=dict)

    @staticmethod
    def of(prompt: Prompt) -> "Context":
        context = Context()
        for tool in prompt.body.get("tools") or []:
            if tool.get("defer_loading"):
                context.deferred[tool["name"]] = tool
            else:
                context._add_tool(tool)
        system = blocks({"content": prompt.body.get("system") or prompt.body.get("instructions")})
        if system and system[0]["text"].startswith(ATTRIBUTION):
            system = system[1:]
        context._add_content("system", system)
        for item in prompt.history:
            context._add_item(item)
        return context

    def texts(self, *roles: str) -> list[str]:
        return [block.text for block in self.blocks if block.role in roles]

    def _add(self, role: str, text: str, source: Json) -> None:
        self.blocks.append(Block(role, text, "cache_control" in source))

    def _add_tool(self, tool: Json, namespace: str | None = None) -> None:
        if tool.get("type") == "namespace":
            self._add("tools", _written({**tool, "tools": []}), tool)
            for member in tool["tools"]:
                self._add_tool(member, tool["name"])
            return
        self._add("tools", _written(tool), tool)
        function = tool.get("function", tool)
        name = function.get("name") or tool["type"]
        schema = function.get("parameters") or function.get("input_schema") or {}
        self.listed[full_name(name, namespace)] = Listed(name, namespace, frozenset(schema.get("properties", {})))

    def _add_item(self, item: Json) -> None:
        if item.get("type") in ("additional_tools", "tool_search_output"):
            for tool in item["tools"]:
                self._add_tool(tool)
        elif "role" in item:
            self._add_content("result" if item["role"] == "tool" else item["role"], blocks(item))
            for call in item.get("tool_calls") or []:
                self._add("assistant", f"{call['function']['name']} {call['function']['arguments']}", call)
        elif "output" in item:
            self._add_content("result", blocks({"content": item["output"]}))
        elif "call_id" in item:
            name = full_name(item["name"], item.get("namespace"))
            self._add("assistant", f"{name} {item.get('arguments') or item.get('input')}", item)
        else:
            self._add("assistant", _written(item), item)

    def _add_content(self, role: str, content: list[Json]) -> None:
        for part in content:
            if part["type"] == "tool_use":
                self._add(role, f"{part['name']} {_written(part['input'])}", part)
            elif part["type"] == "tool_result":
                inner = blocks(part)
                for reference in inner:
                    self._load(reference)
                self._add("result", "\n".join(it.get("text") or _written(it) for it in inner), part)
            elif part["type"] == "tool_addition":
                self._load(part["tool"])
                self._add(role, "", part)
            else:
                self._add(role, part.get("text") or part.get("thinking") or _written(part), part)

    def _load(self, reference: Json) -> None:
        name = reference.get("tool_name") or reference.get("name")
        if reference["type"] == "tool_definition":
            self._add_tool(reference["definition"])
        elif reference["type"] == "tool_reference" and name in self.deferred:
            self._add_tool(self.deferred[name])
