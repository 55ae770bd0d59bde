"""A provider's prompt cache, and what a prompt costs under it. Prices are multiples of an uncached input token."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain

READ_PRICE, WRITE_PRICE, OUTPUT_PRICE = 0.1, 1.25, 5
MIN_TOKENS = 1024
STEP_TOKENS = 128
LOOK_BACK_BLOCKS = 20

Tokens = tuple[int, ...]


@dataclass(frozen=True)
class Usage:
    total: int
    read: int
    written: int = 0

    @property
    def fresh(self) -> int:
        return self.total - self.read - self.written

    @property
    def cost(self) -> float:
        return self.fresh + READ_PRICE * self.read + WRITE_PRICE * self.written


def _prefix_keys(pieces: Sequence[Tokens]) -> list[int]:
    """For each piece, a key that stands for it and all before it."""
    return list(accumulate(pieces, lambda key, piece: hash((key, piece)), initial=0))[1:]


@dataclass
class Cache:
    """The cache of one model. Nothing expires."""

    step: int = STEP_TOKENS
    entries: set[int] = field(default_factory=set)

    def automatic(self, blocks: Sequence[Tokens]) -> Usage:
        """Chat and Responses: every prefix is kept, in whole steps, and writing costs nothing extra."""
        tokens = tuple(chain.from_iterable(blocks))
        ends = range(self.step, len(tokens) + 1, self.step)
        keys = _prefix_keys([tokens[end - self.step : end] for end in ends])
        read = self.step * len(self.entries.intersection(keys))
        self.entries.update(keys)
        return Usage(len(tokens), read if read >= MIN_TOKENS else 0)

    def marked(self, blocks: Sequence[Tokens], markers: Sequence[int]) -> Usage:
        """Messages: an entry ends at a marked block, and is found from a marker that is at it or soon after it."""
        keys, ends = _prefix_keys(blocks), list(accumulate(map(len, blocks)))
        markers = [marker for marker in markers if ends[marker] >= MIN_TOKENS]
        read = 0
        for marker in markers:
            for block in range(max(0, marker + 1 - LOOK_BACK_BLOCKS), marker + 1):
                if keys[block] in self.entries:
                    read = max(read, ends[block])
        self.entries.update(keys[marker] for marker in markers)
        covered = ends[markers[-1]] if markers else 0
        return Usage(ends[-1], read, covered - read)
