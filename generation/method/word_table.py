"""Many texts as one array of word numbers, so that millions of them can be counted at once."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, count

import numpy as np
import pyarrow
from pyarrow import compute

from annotation.lib.words import words_of

END = "\0"  # stands after each text. No stored text has it


@dataclass(frozen=True)
class WordTable:
    vocabulary: list[str]  # in lower case
    word: np.ndarray  # for each word of each text in turn: its place in the vocabulary
    lengths: np.ndarray  # for each text: how many words it has
    is_unstopped: np.ndarray  # for each text: whether it ends in a letter or a digit

    @classmethod
    def of(cls, texts: Sequence[str]) -> "WordTable":
        """Texts are cut at white space, and only the distinct pieces are searched for words."""
        pieces, piece = _pieces_of(f" {END} ".join(texts) + f" {END}")
        piece_ends = np.flatnonzero(piece == pieces.index(END))

        found = list(map(_words_in, pieces))
        places: dict[str, int] = defaultdict(count().__next__)
        words = np.fromiter(map(places.__getitem__, chain.from_iterable(found)), np.intp)
        counts = np.array(list(map(len, found)), np.intp)

        # Each piece stands for a run of `words`.
        run_lengths = counts[piece]
        run_ends = run_lengths.cumsum()
        offsets = np.repeat(counts.cumsum()[piece] - run_ends, run_lengths)
        return cls(
            vocabulary=list(places),
            word=words[offsets + np.arange(len(offsets))],
            lengths=np.diff(run_ends[piece_ends], prepend=0),
            is_unstopped=np.array([text[-1:].isalnum() for text in pieces])[piece[piece_ends - 1]],
        )

    @cached_property
    def text(self) -> np.ndarray:
        """For each word: the number of its text."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @cached_property
    def has_next(self) -> np.ndarray:
        """For each word but the very last: whether the one after it is of the same text."""
        return self.text[:-1] == self.text[1:]

    def is_one_of(self, words: Collection[str]) -> np.ndarray:
        return np.array([word in words for word in self.vocabulary], bool)[self.word]

    def texts_with(self, is_marked: np.ndarray) -> np.ndarray:
        """For each text: whether any of its words is marked."""
        found = np.zeros(len(self.lengths), bool)
        found[self.text[np.flatnonzero(is_marked)]] = True
        return found

    def repeats(self) -> np.ndarray:
        """For each text: how many of its words have stood in it before."""
        pairs = np.sort(self.text * len(self.vocabulary) + self.word)
        return np.bincount(self.text[np.flatnonzero(pairs[:-1] == pairs[1:])], minlength=len(self.lengths))


def _pieces_of(text: str) -> tuple[list[str], np.ndarray]:
    """What stands between white space: the distinct pieces, and each piece's place among them."""
    # Through buffers, since Arrow's own conversions import pandas.
    content = pyarrow.py_buffer(text.encode())
    whole = pyarrow.LargeStringArray.from_buffers(1, pyarrow.py_buffer(np.array([0, content.size], np.int64)), content)
    coded = compute.utf8_split_whitespace(whole).values.dictionary_encode()
    return coded.dictionary.to_pylist(), np.from_dlpack(coded.indices).astype(np.intp)


@lru_cache(maxsize=20_000)  # the next table has mostly the same
def _words_in(piece: str) -> list[str]:
    return words_of(piece.casefold())
