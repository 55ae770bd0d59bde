"""Fails if Rust source files import each other in a circle.

An import is followed through re-exports to the file that defines the item. A file may use what
the modules around it define, since it is a part of them.
"""

import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

ModulePath = tuple[str, ...]

NOT_CODE = re.compile(r'r(#+)".*?"\1|b?"(?:\\.|[^"\\])*"|\'(?:\\.|[^\'\\])\'|//[^\n]*', re.DOTALL)
USE = re.compile(r"(?:\bpub(?:\([^)]*\))? )?\buse ([^;]+);")
QUALIFIED = re.compile(r"(?<![:\w])\w+(?:::\w+)+")


def flattened(tree: str) -> Iterator[tuple[str, ModulePath]]:
    """Each name that a `use` brings, with its path."""
    prefixes: list[ModulePath] = [()]
    for text, mark in re.findall(r"([^{},]*)([{},]|$)", tree):
        written, _, alias = text.strip().partition(" as ")
        path = prefixes[-1] + tuple(part for part in written.split("::") if part)
        if mark == "{":
            prefixes.append(path)
            continue
        if written:
            path = path[:-1] if path[-1] == "self" else path
            yield alias or path[-1], path
        if mark == "}":
            prefixes.pop()


class Crate:
    def __init__(self, source: Path) -> None:
        self.files: dict[ModulePath, Path] = {}
        self.imports: dict[ModulePath, dict[str, ModulePath]] = {}
        self.code: dict[ModulePath, str] = {}
        for file in sorted(source.rglob("*.rs")):
            module = file.relative_to(source).with_suffix("").parts
            if "tests" in module:
                continue
            module = () if module in (("lib",), ("main",)) else module
            text = NOT_CODE.sub("", file.read_text()).split("#[cfg(test)]\nmod tests {")[0]
            self.files[module] = file
            self.imports[module] = {name: path for tree in USE.findall(text) for name, path in flattened(tree)}
            self.code[module] = USE.sub("", text)

    def definer(self, module: ModulePath, path: ModulePath) -> ModulePath:
        """The module that defines what `path` names in `module`."""
        if not path:
            return module
        first, rest = path[0], path[1:]
        if first in ("crate", "super", "self"):
            return self.definer({"crate": (), "super": module[:-1], "self": module}[first], rest)
        if (*module, first) in self.files:
            return self.definer((*module, first), rest)
        imported = self.imports[module].get(first)
        if imported and imported[0] != first:
            return self.definer(module, imported + rest)
        return module

    def used_by(self, module: ModulePath) -> set[Path]:
        code = self.code[module]
        words = set(re.findall(r"(?<![:.\w])\w+(?!\w|::[a-z_]+\b)", code))
        paths = [path for name, path in self.imports[module].items() if name in words and name[0].isupper()]
        paths += [path for name, path in self.imports[module].items() if re.search(rf"(?<![:.\w]){name}[(),]", code)]
        paths += [tuple(path.split("::")) for path in QUALIFIED.findall(code)]
        definers = {self.definer(module, path) for path in paths}
        return {self.files[other] for other in definers if other != module[: len(other)]}


def circles(graph: dict[Path, set[Path]]) -> Iterator[list[Path]]:
    while True:
        try:
            TopologicalSorter(graph).prepare()
            return
        except CycleError as error:
            circle: list[Path] = error.args[1][::-1]
            yield circle
            graph[circle[-2]].remove(circle[-1])


def main() -> int:
    found = 0
    for source in sorted(Path("crates").glob("*/src")):
        crate = Crate(source)
        graph = {file: crate.used_by(module) for module, file in crate.files.items()}
        for circle in circles(graph):
            found += 1
            print(f"{source}:", " uses ".join(str(file.relative_to(source)) for file in circle))
    print(f"{found} circles of imports")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
