#!/usr/bin/env python3
"""Asks a real model about tool results: untouched, and as the gateway encodes, refers to and clears them.

Answers are appended to a file as they come, so a run that is stopped goes on where it was.
"""

import argparse
import json
import random
import re
import sys
import tempfile
import time
import urllib.request
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from proxies import RELEASE, free_port, running

Json = dict[str, Any]

NAMES = [
    "apple",
    "birch",
    "cedar",
    "delta",
    "ember",
    "fjord",
    "grove",
    "haven",
    "ivory",
    "jade",
    "kelp",
    "lotus",
    "maple",
    "north",
    "olive",
    "pearl",
    "quill",
    "reed",
]
SYSTEM = "/no_think Answer from the tool results, in one line and with nothing else."
PARAMETERS = {"type": "object", "properties": {"arg": {"type": "string"}}, "required": ["arg"]}
TOOLS = [{"type": "function", "function": {"name": name, "parameters": PARAMETERS}} for name in ("bash", "read_file")]


@dataclass
class Question:
    text: str
    answer: str
    is_copy: bool = False

    def is_right(self, reply: str) -> bool:
        """A copied line may lack its first indentation, which servers strip, and may keep its number."""
        if self.is_copy:
            return self.answer.strip() in reply
        return re.search(rf"(?<![\w.]){re.escape(self.answer)}(?!\w)", reply) is not None


@dataclass
class Scene:
    form: str
    # The `tool_results` setting that gives this form.
    setting: str
    steps: list[tuple[str, str, str]]
    questions: list[Question]


def settings(chance: random.Random, count: int) -> list[str]:
    return [f"    {name}_limit = pick({chance.randrange(100, 999)},  'x')" for name in chance.sample(NAMES, count)]


def numbered(lines: list[str]) -> str:
    return "\n".join(f"{number:6}\t{line}" for number, line in enumerate(lines, 1))


def about(line: str, file: str, is_copy: bool) -> Question:
    name, value = line.split()[0], re.findall(r"\d+", line)[0]
    if is_copy:
        return Question(f"Copy exactly the line of {file} that sets {name}.", line, is_copy)
    return Question(f"In {file}, which number is {name} picked from?", value)


def searched(chance: random.Random) -> Scene:
    files = [f"src/{name}.py" for name in chance.sample(NAMES, 3)]
    hits = [(files[at // 4], 10 + 7 * at, line) for at, line in enumerate(settings(chance, 12))]
    asked = chance.sample(hits, 5)
    questions = [Question(f"Which file sets {line.split()[0]}?", Path(file).name) for file, _, line in asked[:3]]
    questions += [Question(f"On which line is {asked[3][2].split()[0]} set?", str(asked[3][1]))]
    questions += [about(asked[4][2], asked[4][0], is_copy=True)]
    found = "\n".join(f"{file}:{number}:{line}" for file, number, line in hits)
    return Scene("grouped", "encode", [("bash", "grep -rn _limit src", found)], questions)


def coloured(chance: random.Random) -> Scene:
    times = {name: chance.randrange(100, 999) for name in chance.sample(NAMES, 5)}
    lines = ["Loading 10%\rLoading 55%\rLoading 100%"]
    lines += [f"\x1b[32mok\x1b[0m test_{name} \x1b[2m{taken} ms\x1b[0m" for name, taken in times.items()]
    questions = [Question(f"How many ms did test_{name} take?", str(times[name])) for name in list(times)[:4]]
    return Scene("terminal codes", "encode", [("bash", "make test", "\n".join(lines))], questions)


def read_again(chance: random.Random) -> Scene:
    before = settings(chance, 16)
    after = [*before[:12], re.sub(r"\d+", "42", before[12]), *before[13:]]
    steps = [("read_file", "a.py", numbered(before)), ("bash", "./update a.py", "ok")]
    steps += [("read_file", "a.py", numbered(after))]
    asked = [*chance.sample(after[1:11], 5), after[12]]
    questions = [about(line, "a.py as it is now", is_copy=at < 2) for at, line in enumerate(asked)]
    return Scene("referenced", "encode", steps, questions)


def listed(chance: random.Random) -> Scene:
    lines = settings(chance, 16)
    asked = chance.sample(lines[1:15], 6)
    questions = [about(line, "b.py", is_copy=at < 2) for at, line in enumerate(asked[:4])]
    questions += [Question(f"On which line is {it.split()[0]} set?", str(lines.index(it) + 1)) for it in asked[4:]]
    return Scene("thinned", "clear", [("read_file", "b.py", numbered(lines))], questions)


def long_ago(chance: random.Random) -> Scene:
    files = {f"{name}.py": settings(chance, 18) for name in NAMES[:11]}
    steps = [("read_file", file, "\n".join(lines)) for file, lines in files.items()]
    steps += [("bash", f"sleep {seconds}", "ok") for seconds in range(5)]
    asked = chance.sample(list(files), 6)
    return Scene(
        "cleared", "clear", steps, [about(chance.choice(files[it]), it, at < 2) for at, it in enumerate(asked)]
    )


def scenes() -> Iterator[Scene]:
    chance = random.Random(26)
    for make in (searched, searched, read_again, read_again, coloured, listed, listed, long_ago):
        yield make(chance)


def history(scene: Scene) -> list[Json]:
    messages: list[Json] = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": "Look at the project."}]
    for number, (name, argument, result) in enumerate(scene.steps):
        function = {"name": name, "arguments": json.dumps({"arg": argument})}
        messages += [
            {"role": "assistant", "tool_calls": [{"id": f"c{number}", "type": "function", "function": function}]},
            {"role": "tool", "tool_call_id": f"c{number}", "content": result},
        ]
    return [*messages, {"role": "assistant", "content": "I have looked."}]


def ask(port: int, model: str, scene: Scene, question: Question) -> Json:
    messages = [*history(scene), {"role": "user", "content": question.text}]
    body = {"model": model, "messages": messages, "temperature": 0, "max_tokens": 40}
    # Given tools, a small model reads the file again rather than the result.
    if scene.form == "cleared":
        body["tools"] = TOOLS
    request = urllib.request.Request(f"http://127.0.0.1:{port}/v1/chat/completions", json.dumps(body).encode())
    with urllib.request.urlopen(request, timeout=900) as response:
        reply: Json = json.load(response)
    return reply


def play(scene: Scene, setting: str, options: argparse.Namespace) -> list[Json]:
    """Each question's reply, from a new gateway whose provider's cache is always cold."""
    port = free_port()
    provider = {"base_url": options.upstream, "first_token_timeout": "15m"}
    config = {
        "server": {"listen": f"127.0.0.1:{port}"},
        "admin": {"listen": "127.0.0.1:0"},
        "state": {"path": "memory"},
        "providers": {"main": provider},
        "model_groups": {"open": {"models": ["*"], "tool_format": options.tool_format}},
        "tool_compression": {
            "tool_results": setting,
            "provider_overrides": {"main": {"supports_prompt_caching": False}},
        },
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "toolgate.yaml").write_text(json.dumps(config))
        with running([str(options.toolgate), "serve", "--config", "toolgate.yaml"], port, Path(folder)):
            rows = []
            for question in scene.questions:
                reply = ask(port, options.model, scene, question)
                message = reply["choices"][0]["message"]
                said = message.get("content") or json.dumps(message.get("tool_calls"))
                is_right = not message.get("tool_calls") and question.is_right(said)
                row = {"question": question.text, "reply": said, "is_right": is_right, "is_copy": question.is_copy}
                rows.append(row | {"prompt_tokens": reply["usage"]["prompt_tokens"]})
            return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("upstream", help="the base URL of a Chat Completions server")
    parser.add_argument("answers", type=Path, help="a file of JSON lines to add to")
    parser.add_argument("--model", default="smollm3")
    parser.add_argument("--tool-format", default="xml_tools")
    parser.add_argument("--toolgate", type=Path, default=RELEASE / "toolgate")
    options = parser.parse_args()

    options.answers.touch()
    done = [json.loads(line) for line in options.answers.read_text().splitlines()]
    for number, scene in enumerate(scenes()):
        for setting in (scene.setting, "keep"):
            if any((run["scene"], run["setting"]) == (number, setting) for run in done):
                continue
            start = time.monotonic()
            done.append(
                {"scene": number, "form": scene.form, "setting": setting, "rows": play(scene, setting, options)}
            )
            with options.answers.open("a") as file:
                print(json.dumps(done[-1]), file=file)
            print(f"{scene.form}, {setting}: {time.monotonic() - start:.0f} s", file=sys.stderr)

    counts: dict[str, Counter[str]] = {}
    for run in done:
        side = "untouched" if run["setting"] == "keep" else "changed"
        for row in run["rows"]:
            for form in (run["form"], *["copying a line, among these"] * row["is_copy"]):
                counts.setdefault(form, Counter()).update({"asked": side == "changed", side: row["is_right"]})
    print("| Form | Questions | Right, untouched | Right, changed |\n|---|---|---|---|")
    for form, count in counts.items():
        print(f"| {form} | {count['asked']} | {count['untouched']:d} | {count['changed']:d} |")


if __name__ == "__main__":
    main()
