"""A model that always knows its next call, but makes it only in a way that the prompt allows."""

import re
from collections import deque
from dataclasses import dataclass

from harness.reply import Json

from .context import Context, full_name


class Stuck(Exception):
    """The model cannot go on, so the run's bill means nothing."""


@dataclass(frozen=True)
class Wanted:
    name: str
    # A string is the input of a custom tool.
    arguments: Json | str
    # A word that the result must hold.
    proof: str = ""
    namespace: str | None = None

    @property
    def full_name(self) -> str:
        return full_name(self.name, self.namespace)

    @property
    def parameters(self) -> set[str]:
        return set() if isinstance(self.arguments, str) else set(self.arguments)


def _is_described(wanted: Wanted, context: Context) -> bool:
    """Whether one message has the name, as a signature or in JSON, and each parameter that the call uses."""
    opening = re.compile(rf'(?<!\w){re.escape(wanted.full_name)}[("]')
    for text in context.texts("user", "result"):
        if opening.search(text) and all(parameter in text for parameter in wanted.parameters):
            return True
    return False


class Model:
    """Plays one turn."""

    def __init__(self, calls: list[Wanted]) -> None:
        self.calls = deque(calls)
        # The client's call whose result is due.
        self.awaited: Wanted | None = None
        self.has_searched = False
        self.has_answered = False

    def next_call(self, context: Context) -> Wanted | None:
        """None when it is time to answer."""
        if self.awaited and not any(self.awaited.proof in text for text in context.texts("result")):
            raise Stuck(f"the client did not run {self.awaited.full_name} as it was called")
        self.awaited = None
        if not self.calls:
            self.has_answered = True
            return None
        wanted = self.calls[0]
        call = self._way_to_call(wanted, context)
        if call:
            self.awaited, self.has_searched = self.calls.popleft(), False
            return call
        if self.has_searched or "find_tools" not in context.listed:
            raise Stuck(f"the model has no way to call {wanted.full_name}")
        self.has_searched = True
        return Wanted("find_tools", {"names": [wanted.full_name]})

    @staticmethod
    def _way_to_call(wanted: Wanted, context: Context) -> Wanted | None:
        listed = context.listed.get(wanted.full_name)
        if listed and wanted.parameters <= listed.parameters:
            return Wanted(listed.name, wanted.arguments, namespace=listed.namespace)
        if "call_tool" in context.listed and _is_described(wanted, context):
            return Wanted("call_tool", {"name": wanted.full_name, "arguments": wanted.arguments})
        return None
