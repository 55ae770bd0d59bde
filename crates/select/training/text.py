"""Reads text as `src/lexicon.rs` does."""

import re
from collections.abc import Iterator

SHORTEST_PREFIX = 4
UNSPACED = "\u0e00-\u0e7f\u3040-\u9fff\uac00-\ud7af\uf900-\ufaff"
RUN = re.compile(rf"[{UNSPACED}]+|(?:(?![{UNSPACED}])(?:[^\W\d_]|[\u0900-\u0963]))+")

# The table's entries for what is no known word: a stop, a pause, a question mark, a number, code, any other word.
STOP, PAUSE, QUESTION, NUMBER, CODE, UNKNOWN = MARKS = (".", ",", "?", "0", "/", "*")
SIGNS = (
    (STOP, re.compile("[.!\n\u3002\uff01\u0964]")),
    (PAUSE, re.compile("[,;:\u2014\u3001\uff0c\uff1b\u060c]")),
    (QUESTION, re.compile("[?\uff1f\u061f]")),
    (NUMBER, re.compile("[0-9]")),
    (CODE, re.compile('[/_`"#@=]')),
)


def is_unspaced(word: str) -> bool:
    return re.match(f"[{UNSPACED}]", word) is not None


def parted(text: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])", " ", text).lower()


def runs(text: str) -> list[str]:
    return RUN.findall(parted(text))


def words_of(run: str, places: dict[str, int]) -> Iterator[int | None]:
    """Reads a run of letters as its longest known start, and in a script without spaces goes on from there."""
    while run:
        shortest = 1 if is_unspaced(run) else min(max(SHORTEST_PREFIX, (2 * len(run) + 2) // 3), len(run))
        end = next((end for end in range(len(run), shortest - 1, -1) if run[:end] in places), 0)
        yield places[run[:end]] if end else None
        run = run[max(end, 1) :] if is_unspaced(run) else ""


def known_words(text: str, places: dict[str, int]) -> list[int]:
    return [word for run in runs(text) for word in words_of(run, places) if word is not None]


def tokens(text: str, places: dict[str, int]) -> list[int]:
    """The words and marks of a text. A mark does not repeat, and a last stop says nothing."""
    found: list[int] = []
    for piece in re.findall(rf"{RUN.pattern}|.", parted(text), re.S):
        if RUN.match(piece):
            read = [places[UNKNOWN] if word is None else word for word in words_of(piece, places)]
        else:
            read = [places[mark] for mark, signs in SIGNS if signs.match(piece)]
        for token in read:
            if found[-1:] != [token] or token not in (places[mark] for mark in MARKS):
                found.append(token)
    return found[:-1] if found[-1:] == [places[STOP]] else found
