"""The tool catalogues that clients send, each with a task: a question, and the calls that answer it."""

import json
import os
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from .prompt import Api
from .reply import Call, Json

RESOURCES = ["invoice", "customer", "shipment", "warehouse", "coupon", "supplier", "refund", "employee", "webhook"]
ACTIONS = ["get", "create", "update", "archive", "restore", "export", "audit", "duplicate"]

# No word of this question leads to HIDDEN_CALL, so at level high the model has to find that tool.
QUESTION = "Get invoice 7, and do what its note says."
HIDDEN_CALL = Call("restore_webhook", {"webhook_id": 12, "reason": "Zürich said “now”"})


@dataclass
class Task:
    functions: list[Json]
    question: str
    calls: list[Call]

    def tools(self, api: Api) -> list[Json]:
        if api == "chat":
            return [{"type": "function", "function": function} for function in self.functions]
        if api == "responses":
            return [{"type": "function", **function} for function in self.functions]
        return [{"input_schema" if key == "parameters" else key: it[key] for key in it} for it in self.functions]


def description(action: str, resource: str) -> str:
    return (
        f"{action.capitalize()} one {resource} in the back office. This is a convenient way to work with "
        f"{resource} records, and it is popular with teams of every size. Many people find it helpful."
    )


def _function(action: str, resource: str) -> Json:
    properties = {
        f"{resource}_id": {"type": "integer", "title": "Id", "description": f"The id of the {resource}."},
        "reason": {"anyOf": [{"type": "string"}, {"type": "null"}], "title": "Reason", "description": "The reason."},
    }
    schema = {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
    strictness = {"strict": True} if action in ("get", "restore") else {}
    text = description(action, resource)
    return {"name": f"{action}_{resource}", "description": text, "parameters": schema, **strictness}


def generated() -> Task:
    """72 tools of a back office, a quarter of them strict."""
    calls = [Call("get_invoice", {"invoice_id": 7, "reason": None}), Call(HIDDEN_CALL.name, HIDDEN_CALL.arguments)]
    return Task([_function(action, resource) for resource, action in product(RESOURCES, ACTIONS)], QUESTION, calls)


def shared(name: str) -> Path | None:
    """A path in the folder of outside data, if there is such a folder."""
    folder = os.environ.get("TOOLGATE_TEST_SHARED")
    return Path(folder, name) if folder else None


def github() -> Task | None:
    """The 117 tools of GitHub's MCP server."""
    path = shared("data/catalogs/github.json")
    if path is None:
        return None
    calls = [Call("get_me", {}), Call("list_branches", {"owner": "octo", "repo": "démo"})]
    functions = [tool["function"] for tool in json.loads(path.read_bytes())]
    return Task(functions, "Who am I, and which branches does octo/démo have?", calls)
