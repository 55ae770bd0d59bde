"""A real MCP server on stdio, with the tools of the generated catalogue."""

from collections.abc import Callable
from itertools import product

from mcp.server.mcpserver import MCPServer

from .catalog import ACTIONS, RESOURCES, description


def _handler(name: str) -> Callable[[int], str]:
    def run(record_number: int) -> str:
        return f"{name} ran on record {record_number}"

    return run


if __name__ == "__main__":
    server = MCPServer("back-office", log_level="WARNING")
    for resource, action in product(RESOURCES, ACTIONS):
        name = f"{action}_{resource}"
        server.add_tool(_handler(name), name=name, description=description(action, resource))
    server.run()
