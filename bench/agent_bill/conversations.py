"""Six short conversations in one made-up project. They are the same for every client."""

from dataclasses import dataclass, field
from pathlib import Path

from harness.reply import Json


@dataclass(frozen=True)
class File:
    """A look at a file of the project with one of the agent's own tools."""

    name: str
    by_shell: bool = False

    @property
    def last_line(self) -> str:
        return f"end-of-{self.name}"


@dataclass(frozen=True)
class Mcp:
    # A server is named after its catalogue file.
    server: str
    tool: str
    arguments: Json


Step = File | Mcp


@dataclass(frozen=True)
class Turn:
    """What the user says, and the calls that the model makes before it answers."""

    text: str
    steps: list[Step] = field(default_factory=list)
    compacts: bool = False


CONVERSATIONS = [
    [
        Turn("Why does the total in invoice.py come out wrong?", [File("invoice.py"), File("tax.py", by_shell=True)]),
        Turn("Does the log of the last test run agree?", [File("test.log", by_shell=True)]),
    ],
    [
        Turn(
            "Which pull requests are open in acme/shop?",
            [Mcp("github_default", "list_pull_requests", {"owner": "acme", "repo": "shop", "state": "open"})],
        ),
        Turn(
            "Ask in the Slack channel C024 for a review of the oldest.",
            [Mcp("slack", "slack_post_message", {"channel_id": "C024", "text": "Please review number 100."})],
        ),
    ],
    [Turn("What is the difference between a mutex and a semaphore?")],
    [
        Turn(
            "Check that the database of the project shop has the tables in schema.sql.",
            [
                File("schema.sql"),
                Mcp("supabase", "list_tables", {"project_id": "shop", "schemas": ["public"], "verbose": False}),
            ],
        ),
        # No word of this turn leads to its tool.
        Turn(
            "How many orders came in yesterday?",
            [Mcp("supabase", "execute_sql", {"project_id": "shop", "query": "select count(*) from orders"})],
        ),
    ],
    [
        Turn("Is the changelog in step with the readme?", [File("CHANGELOG.md"), File("README.md", by_shell=True)]),
        Turn("Carry on.", compacts=True),
        Turn("Now compare it with the upgrade notes.", [File("UPGRADING.md")]),
    ],
    [
        Turn(
            "Open http://localhost:3000/cart in the browser and see whether the page reports errors.",
            [
                Mcp("playwright", "browser_navigate", {"url": "http://localhost:3000/cart"}),
                Mcp("playwright", "browser_console_messages", {"level": "error"}),
            ],
        ),
        Turn("Thanks, that is all."),
    ],
]

STEPS = [step for conversation in CONVERSATIONS for turn in conversation for step in turn.steps]


def write_project(folder: Path) -> None:
    folder.mkdir()
    for step in STEPS:
        if isinstance(step, File):
            lines = [f"Line {number} of {step.name} stands for a line of real work." for number in range(1, 41)]
            (folder / step.name).write_text("\n".join([*lines, step.last_line, ""]))
