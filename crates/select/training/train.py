"""Makes the word table of `src/lexicon`: a vector for each English word, the English word closest to each word of
other languages, and each word's cues to whether a sentence is a request. README.md has the command and the sources."""

import gzip
import json
import re
import struct
from collections import Counter
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from random import Random
from typing import Any, TypeAlias

import asking
import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import lsqr
from sentence_transformers import SentenceTransformer
from text import MARKS, is_unspaced, known_words, runs

Matrix: TypeAlias = NDArray[np.float32]

HERE = Path(__file__).parent
ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

# These must agree with `src/lexicon.rs`.
WIDTH = 128
CUE_UNIT = 127

SENTENCES_AN_API = 60
TECHNICAL_WORDS = 2500
FOREIGN_WORDS = 70_000
LEAST_LIKENESS = 0.75
NO_ROW = 0xFFFF
EXAMPLES = ("asks.txt", "asks_nothing.txt")


def descriptions(node: Any) -> Iterator[str]:
    """Those of the operations and types in a Google discovery document."""
    for method in node.get("methods", {}).values():
        yield method.get("description", "")
    for resource in node.get("resources", {}).values():
        yield from descriptions(resource)
    for schema in node.get("schemas", {}).values():
        yield schema.get("description", "")


def corpus() -> list[str]:
    """First sentences from the descriptions of AWS's and Google's APIs, no more than a few of each API."""
    apis: dict[str, list[str]] = {}
    for path in sorted(Path(str(files("botocore") / "data")).glob("*/*/service-2.json.gz")):
        operations = json.loads(gzip.decompress(path.read_bytes()))["operations"].values()
        apis[f"aws {path.parts[-3]}"] = [re.sub("<[^>]+>", "", it.get("documentation", "")) for it in operations]
    for path in sorted(Path(str(files("googleapiclient") / "discovery_cache/documents")).glob("*.*.json")):
        apis[path.name.split(".")[0]] = list(descriptions(json.loads(path.read_text())))
    chosen = set()
    for texts in apis.values():
        sentences = sorted({text.strip().split(". ")[0] for text in texts})
        sentences = [it for it in sentences if 3 <= len(it.split()) <= 24]
        chosen |= set(Random(0).sample(sentences, min(SENTENCES_AN_API, len(sentences))))
    return sorted(chosen)


def embed(model: SentenceTransformer, texts: list[str]) -> Matrix:
    with torch.autocast("cpu", torch.bfloat16):
        vectors = model.encode(texts, batch_size=256, convert_to_tensor=True)
    return unit(vectors.float().numpy())


def unit(vectors: Matrix) -> Matrix:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9), np.float32)


def english_words(model: SentenceTransformer, texts: list[str]) -> list[str]:
    """The model's whole words, the commonest first, and then the corpus's commonest others."""
    vocabulary = model.tokenizer.get_vocab()
    words = [word for word in sorted(vocabulary, key=vocabulary.get) if re.fullmatch("[a-z]{2,}", word)]
    counts = Counter(run for text in texts for run in runs(text) if run.isascii() and run not in vocabulary)
    technical = [word for word, _ in counts.most_common(TECHNICAL_WORDS)]
    return list(dict.fromkeys(["i", "a", *words, *technical, *senses()]))


def senses() -> dict[str, str]:
    pairs = (line.split(" = ") for line in (HERE / "senses.txt").read_text().splitlines()[1:])
    return {word: gloss for words, gloss in pairs for word in words.split()}


def translations() -> dict[str, str]:
    pairs = (line.split(" = ") for line in (HERE.parent / "src/glossary.txt").read_text().splitlines())
    return {word: english.split()[0] for english, others in pairs for word in others.split()}


def foreign_words(model: SentenceTransformer, english: list[str]) -> list[str]:
    """The commonest pieces with which the multilingual model starts a word."""
    pieces = json.loads(model.tokenizer.backend_tokenizer.to_str())["model"]["vocab"]
    words, taken = [], set(english)
    for piece, _ in sorted(pieces, key=lambda it: -it[1]):
        word = piece.removeprefix("\u2581").lower()
        is_han = "\u4e00" <= word <= "\u9fff"
        is_long = len(word) >= (2 if is_unspaced(word) else 3)
        starts_word = is_han or (is_long and (is_unspaced(word) or piece.startswith("\u2581")))
        if starts_word and runs(word) == [word] and word not in taken:
            taken.add(word)
            words.append(word)
    examples = [text for name in EXAMPLES for text in asking.examples(name)]
    written = [run for text in examples for run in runs(text) if not is_unspaced(run)]
    known = set(english)
    return [word for word in dict.fromkeys([*words[:FOREIGN_WORDS], *translations(), *written]) if word not in known]


def bags(texts: list[str], words: list[str]) -> sparse.csr_matrix:
    """A row for each text: its words, over the root of their number."""
    places = {word: place for place, word in enumerate(words)}
    rows = sparse.lil_matrix((len(texts), len(words)), dtype=np.float32)
    for row, text in enumerate(texts):
        found = known_words(text, places)
        for place, count in Counter(found).items():
            rows[row, place] = count / len(found) ** 0.5
    return rows.tocsr()


def word_vectors(words: list[str], of_words: Matrix, texts: list[str], of_texts: Matrix) -> Matrix:
    """Starts from each word's own embedding, less for a common word, and fits sums of words to whole texts."""
    rarity = np.arange(1, len(words) + 1) / (np.arange(1, len(words) + 1) + 120)
    start, wanted = (of_words - of_words.mean(0)) * rarity[:, None], of_texts - of_texts.mean(0)
    spread = start.T @ start / len(start) + wanted.T @ wanted / len(wanted)
    axes = np.linalg.eigh(spread)[1][:, -WIDTH:]
    start, wanted, texts_bags = start @ axes, wanted @ axes, bags(texts, words)
    errors = wanted - texts_bags @ start
    changes = [lsqr(texts_bags, error, damp=1.0, iter_lim=40)[0] for error in errors.T]
    return np.asarray(start + np.stack(changes, axis=1), np.float32)


def with_senses(words: list[str], vectors: Matrix) -> Matrix:
    """Moves each word of `senses.txt` halfway to its gloss."""
    moved, length = vectors.copy(), np.median(np.linalg.norm(vectors, axis=1))
    places, glosses = [words.index(word) for word in senses()], bags(list(senses().values()), words) @ vectors
    moved[places] = length * unit(unit(vectors[places]) + unit(glosses))
    return moved


def closest_rows(of_foreign: Matrix, of_english: Matrix) -> list[int]:
    """For each foreign word, the English one that is most like it. A common word wins a close contest."""
    centre = of_english.mean(0)
    english, rareness = unit(of_english - centre), 0.02 * np.log(np.arange(len(of_english)) + 500)
    rows: list[int] = []
    for some in np.array_split(unit(of_foreign - centre), 40):
        likeness = some @ english.T
        best = (likeness - rareness).argmax(1)
        rows += np.where(likeness.max(1) >= LEAST_LIKENESS, best, NO_ROW).tolist()
    return rows


def things() -> list[str]:
    return sorted({word for gloss in senses().values() for word in gloss.split()[-1:]} | set(translations().values()))


def write(words: list[str], rows: list[int], cues: Matrix, vectors: Matrix) -> None:
    folder, order = HERE.parent / "src/lexicon", sorted(range(len(words)), key=lambda it: words[it].encode())
    (folder / "words.txt").write_text("".join(words[it] + "\n" for it in order))
    small_cues = np.round(cues * CUE_UNIT).astype(np.int8)
    entries = (struct.pack("<H", rows[it]) + small_cues[it].tobytes() for it in order)
    (folder / "entries.bin").write_bytes(b"".join(entries))
    scales = np.abs(vectors).max(1) / 127
    small = np.round(vectors / scales[:, None]).astype(np.int8)
    packed = (struct.pack("<f", scale) + row.tobytes() for scale, row in zip(scales, small, strict=True))
    (folder / "vectors.bin").write_bytes(b"".join(packed))


def main() -> None:
    texts, model, multilingual = corpus(), SentenceTransformer(ENGLISH), SentenceTransformer(MULTILINGUAL)
    english = english_words(model, texts)
    vectors = word_vectors(english, embed(model, english), texts, embed(model, texts))
    words = english + foreign_words(multilingual, english)
    of_words = embed(multilingual, words)
    rows = [*range(len(english)), *closest_rows(of_words[len(english) :], of_words[: len(english)])]
    given = translations()
    for place, word in enumerate(words[len(english) :], len(english)):
        if word in given and given[word] in english:
            rows[place] = english.index(given[word])
    # A mark has no meaning. The others' are scaled to about 1 in each dimension.
    meanings = np.pad((of_words - of_words.mean(0)) / of_words.std(0), [(0, len(MARKS)), (0, 0)])
    cues, network = asking.fit([*words, *MARKS], meanings, things(), texts)
    write([*words, *MARKS], rows + [NO_ROW] * len(MARKS), cues, with_senses(english, vectors))
    (HERE.parent / "src/lexicon/asking.bin").write_bytes(network.astype("<f4").tobytes())


if __name__ == "__main__":
    main()
