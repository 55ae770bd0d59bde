"""Fits the small recurrent network of `src/asking.rs`, which tells a request from a courtesy, and each word's input to
it. Most of that input comes from the word's meaning, so it holds for words and languages that no example has."""

import re
from pathlib import Path
from random import Random
from typing import TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from text import MARKS, UNKNOWN, tokens
from torch import nn

Matrix: TypeAlias = NDArray[np.float32]
Example: TypeAlias = tuple[list[int], bool]

# These must agree with `src/asking.rs`.
CUES = 16
STATE = 32

ROUNDS = 2000
BATCH = 256
# The English words that are neither grammar nor rare.
COMMON = slice(1500, 20000)
OBJECTS = ("it", "that", "them", "*", "the *", "a * for this", "my *", "* on *")
# These make one long thing of two, so that length marks neither kind.
LINKS = ("of", "of the", "on", "in", "in the", "for", "for the", "from", "with the", "about")


def examples(name: str) -> list[str]:
    lines = (Path(__file__).parent / name).read_text().splitlines()[1:]
    return [it for line in lines for it in line.split(" | ")]


class Sentences:
    """Makes ever new sentences of the examples. Both kinds get the same things, so that no thing marks either."""

    def __init__(self, words: list[str], things: list[str], tasks: list[str]) -> None:
        self.asks, self.courtesies = examples("asks.txt"), examples("asks_nothing.txt")
        self.openers = [it for it in self.courtesies if len(it.split()) <= 3 and "*" not in it]
        self.words, self.things, self.tasks, self.random = words, things, tasks, Random(0)
        self.places = {word: place for place, word in enumerate(words)}

    def thing(self) -> str:
        thing, other = self.random.sample(self.things, 2)
        rare = self.random.choice(self.words[len(self.words) // 20 : -len(MARKS)])
        odd = [f"{thing} {other}", f"{thing} 7", f"{thing} #7", "#7", f"`{thing}_{other}`", f"{rare}/{other}", "qzx"]
        odd += [f"{thing} https://{rare}.com/{other}", f"{thing} {self.random.choice(self.words[COMMON])}"]
        if self.random.random() < 0.25:
            return f"{thing} {self.random.choice(LINKS)} {self.thing()}"
        return self.random.choices([thing, rare, self.random.choice(odd)], [5, 2, 3])[0]

    def request(self) -> str:
        """Courtesies are few and requests are endless, so any task and any odd verb stand for one too."""
        task = " ".join(self.random.choice(self.tasks).split()[: self.random.randint(3, 14)]).replace("*", "")
        odd = f"{self.random.choice(self.words[COMMON])} {self.random.choice(OBJECTS)}"
        return self.random.choices([self.random.choice(self.asks), task, odd], [16, 2, 1])[0]

    def text(self, asks: bool) -> str:
        pick, joint = self.random.choice, self.random.choice([" ", " ", ", ", ". "])
        main = self.request() if asks else pick(self.courtesies)
        before, after = (f"{pick(self.openers)}{joint}{main}", f"{main}{pick([', ', '. '])}{pick(self.courtesies)}")
        longer = f"{pick(self.courtesies)}{pick([', ', '. ', '. ', ' and ', ', but '])}{main}"
        text = self.random.choices([main, before, after, longer], [10, 5, 2, 2])[0]
        # People in a hurry leave out their commas and stops.
        if self.random.random() < 0.15:
            text = re.sub("[,.!] ", " ", text)
        # Any request may have a question mark, and a greeting may lack its own.
        if self.random.random() < 0.3:
            text = f"{text.rstrip('.')}?" if asks else text.replace("?", "")
        return re.sub(r"\*", lambda _: self.thing(), text)

    def example(self) -> Example:
        asks = self.random.random() < 0.5
        read = tokens(self.text(asks), self.places) or [self.places[UNKNOWN]]
        # A real sentence has words that the table lacks.
        if len(read) > 2 and self.random.random() < 0.2:
            read[self.random.randrange(len(read))] = self.places[UNKNOWN]
        return read, asks


class Network(nn.Module):  # type: ignore[misc]
    def __init__(self, meanings: Matrix) -> None:
        super().__init__()
        self.meanings = torch.from_numpy(meanings)
        self.by_meaning = nn.Sequential(
            nn.Dropout(0.3), nn.Linear(meanings.shape[1], 96), nn.GELU(), nn.Dropout(0.2), nn.Linear(96, CUES)
        )
        self.by_word = nn.Embedding.from_pretrained(torch.zeros(len(meanings), CUES), freeze=False)
        self.reader, self.verdict = nn.GRU(CUES, STATE, batch_first=True), nn.Linear(STATE, 1)

    def cues(self, words: torch.Tensor) -> torch.Tensor:
        # Half the time a word has to do with its meaning alone, as a word of no example always does.
        is_remembered = (torch.rand(words.shape) < 0.5) | (words >= len(self.meanings) - len(MARKS))
        own = self.by_word(words) * (is_remembered[..., None] if self.training else 1)
        return torch.tanh(self.by_meaning(self.meanings[words]) + own)

    def forward(self, sentences: list[list[int]]) -> torch.Tensor:
        lengths = torch.tensor([len(it) for it in sentences])
        cues = self.cues(torch.tensor([word for it in sentences for word in it])).split(lengths.tolist())
        states, _ = self.reader(nn.utils.rnn.pad_sequence(cues, batch_first=True))
        return self.verdict(states[torch.arange(len(sentences)), lengths - 1])[:, 0]


def fit(words: list[str], meanings: Matrix, things: list[str], tasks: list[str]) -> tuple[Matrix, Matrix]:
    """The cues of each of `words`, which end in the marks, and the network's weights in one row."""
    torch.manual_seed(0)
    sentences, network = Sentences(words, things, tasks), Network(meanings)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=ROUNDS)
    for _ in range(ROUNDS):
        read, asks = zip(*(sentences.example() for _ in range(BATCH)), strict=True)
        # No sentence is certain, which keeps the odds in a range that other evidence can move.
        loss = nn.functional.binary_cross_entropy_with_logits(network(read), 0.01 + 0.98 * torch.tensor(asks))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    network.eval()
    with torch.no_grad():
        weights = [*network.reader.parameters(), *network.verdict.parameters()]
        return network.cues(torch.arange(len(words))).numpy(), torch.cat([it.flatten() for it in weights]).numpy()
