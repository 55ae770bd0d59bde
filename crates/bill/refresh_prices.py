#!/usr/bin/env python3
"""Rewrites prices.tsv from the price list that LiteLLM keeps.

    python3 crates/bill/refresh_prices.py [URL or FILE]

A row that the list lacks stays as it is, so a retired model's stored bill keeps its price, and so does a row that
was added by hand for a model newer than the list.
"""

import datetime
import json
import re
import sys
import urllib.request
from pathlib import Path
from typing import Any

SOURCE = "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json"
TABLE = Path(__file__).with_name("prices.tsv")
HEADER = """\
# Standard list prices in dollars for a million tokens, from LiteLLM's model_prices_and_context_window.json (MIT).
# Written by refresh_prices.py on {date}. A note marks a row that is not from there.
# model\tinput\tcached input\tcache write\toutput\tshortest cached prompt\tnote
"""

# The makers' own servers, with the shortest prompt that each caches where the list does not say.
MAKERS = {"anthropic": 1024, "openai": 1024, "gemini": 4096, "deepseek": 1024, "xai": 1024}
# Fine-tunes, models that charge for other things than text, and names that local copies have too.
LEFT_OUT = re.compile(r"^ft:|audio|tts|omni|search|robotics|computer-use|beta|gemma|^deepseek-(r1|v3|coder)")
DATE = re.compile(r"-20\d\d-?\d\d-?\d\d$")


def read(source: str) -> dict[str, Any]:
    if "://" in source:
        with urllib.request.urlopen(source, timeout=60) as response:
            return dict(json.load(response))
    return dict(json.loads(Path(source).read_text(encoding="utf-8")))


def cells(model: dict[str, Any]) -> list[str]:
    plain = model["input_cost_per_token"]
    prices = [
        plain,
        model.get("cache_read_input_token_cost") or plain,
        model.get("cache_creation_input_token_cost") or plain,
        model.get("output_cost_per_token") or 0,
    ]
    shortest = model.get("prompt_cache_min_tokens") or MAKERS[model["litellm_provider"]]
    return [*(f"{price * 1e6:.6g}" for price in prices), str(int(shortest))]


def listed(models: dict[str, Any]) -> dict[str, list[str]]:
    rows = {}
    for key, model in models.items():
        if not isinstance(model, dict) or model.get("litellm_provider") not in MAKERS:
            continue
        name = key.removeprefix(f"{model['litellm_provider']}/")
        is_of_use = model.get("supports_function_calling") or model.get("mode") == "embedding"
        if is_of_use and model.get("input_cost_per_token") and not LEFT_OUT.search(name):
            rows[name] = cells(model)
    # A snapshot is found by its model's name, unless it has a price of its own.
    return {name: row for name, row in rows.items() if not DATE.search(name) or rows.get(DATE.sub("", name)) != row}


def main() -> None:
    new = listed(read(sys.argv[1] if len(sys.argv) > 1 else SOURCE))
    if not new:
        sys.exit("the list has no price of any maker's, so prices.tsv is left as it is")
    lines = [line.split("\t") for line in TABLE.read_text(encoding="utf-8").splitlines() if not line.startswith("#")]
    old = {name: row for name, *row in lines}
    body = "".join("\t".join([name, *row]) + "\n" for name, row in sorted((old | new).items()))
    TABLE.write_text(HEADER.format(date=datetime.date.today()) + body, encoding="utf-8", newline="\n")
    for name, row in new.items():
        if old.get(name) != row:
            print(f"{name}: {' '.join(old.get(name, ['new']))} -> {' '.join(row)}")


if __name__ == "__main__":
    main()
