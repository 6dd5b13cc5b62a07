"""A corpus's sentences, and a sample of them, in bounded memory."""

import hashlib
import heapq
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from annotation.errors import Refused
from generation.inputs import hub
from generation.inputs.checkpoints import STARTER
from generation.inputs.corpus_files import MOST_CHARACTERS, Cell, Column, Damage, NoColumn, read_cells


def find_corpus(source: str | Path) -> Path:
    """`starter`, a file, or `hf://[datasets/]OWNER/NAME[@REVISION]/FILE`."""
    if source == "starter":
        return STARTER / "corpus.txt"
    path = Path(source).expanduser()
    if str(source).startswith(hub.PREFIX):
        address = hub.HubAddress.of(str(source))
        if not address.file:
            raise Refused(f"{source} must name a file, as in hf://datasets/OWNER/NAME/FILE.")
        path = hub.download(address, [address.file]) / address.file
    if not path.is_file():
        raise Refused(f"The file {source} does not exist.")
    return path


@dataclass
class Corpus:
    """Iterating yields the usable sentences, and counts the others."""

    path: Path
    column: Column = None
    are_prompts: bool = False  # whose line breaks and indentation are part of them
    blank: int = 0
    too_long: int = 0
    damaged: int = 0

    def __iter__(self) -> Iterator[str]:
        self.blank = self.too_long = self.damaged = 0
        usable = 0
        first_damage = None
        for cell in self._cells():
            if isinstance(cell, Damage):
                self.damaged += 1
                first_damage = first_damage or cell
            elif len(cell) > MOST_CHARACTERS:
                self.too_long += 1
            elif sentence := cell.strip() if self.are_prompts else " ".join(cell.split()):
                usable += 1
                yield sentence
            else:
                self.blank += 1
        if first_damage and self.damaged >= usable:  # the fault is the file's, and not a line's
            raise Refused(first_damage.cause)

    def _cells(self) -> Iterator[Cell]:
        try:
            yield from read_cells(self.path, self.column)
        except NoColumn:
            if not self.are_prompts:
                raise
            # A study's `column` is its corpus's alone.
            raise Refused(f"{self.path.name} needs its prompts in a column or key named prompt or text.") from None


def draw(sentences: Iterable[str], count: int, seed: int) -> list[str]:
    """Up to `count` distinct sentences in random order, whatever order the file has them in.

    Those with the highest seeded hash are kept, so a repeated line (SNLI repeats each premise) counts once.
    """
    key = str(seed).encode()
    heap: list[tuple[bytes, str]] = []
    kept: set[str] = set()
    for sentence in sentences:
        if sentence not in kept:
            kept.add(sentence)
            heapq.heappush(heap, (hashlib.blake2b(sentence.encode(), digest_size=8, key=key).digest(), sentence))
            if len(heap) > count:
                kept.remove(heapq.heappop(heap)[1])
    return [sentence for _, sentence in sorted(heap, reverse=True)]


def count_distinct(sentences: Iterable[str], enough: int) -> int:
    seen: set[str] = set()
    for sentence in sentences:
        seen.add(sentence)
        if len(seen) >= enough:
            break
    return len(seen)
