"""A task's shape: how many sentences it has, and at which levels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from annotation.lib.phrases import counted

# A task's text: a list of versions for each of its sentences.
Grid = list[list[str]]
Version = TypeVar("Version")
MOST_SENTENCES = 8
MOST_LEVELS = 7
ELLIPSIS = "…"  # ends a continuation that was cut off
_NUMBERS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight")


@dataclass(frozen=True)
class Shape:
    levels: tuple[int, ...]  # rising, with 0 among them
    sentences: int

    @cached_property
    def zero(self) -> int:
        """Where the unshifted version stands."""
        return self.levels.index(0)

    @cached_property
    def labels(self) -> list[str]:
        return [level_label(level) for level in self.levels]

    @cached_property
    def reach(self) -> int:
        """The level that is shifted by the whole magnitude."""
        return max(map(abs, self.levels))

    @property
    def is_symmetric(self) -> bool:
        return self.levels == tuple(-level for level in reversed(self.levels))

    def holds(self, sentences: Grid) -> bool:
        return len(sentences) == self.sentences and len(sentences[0]) == len(self.levels)

    @property
    def outermost_signs(self) -> list[int]:
        """Of the levels that are shifted by the whole magnitude."""
        return [level // self.reach for level in self.levels if abs(level) == self.reach]

    @property
    def too_many_alike(self) -> int:
        """The filter drops a sentence with this many identical versions: more than half, and at least two."""
        return len(self.levels) // 2 + 1

    def passes_filter(self, versions: Sequence[str]) -> bool:
        """A sentence that fails on some of its versions fails on all."""
        return max(Counter(versions).values()) < self.too_many_alike

    def unshifted(self, versions: Sequence[Version]) -> Version:
        return versions[self.zero]

    def shifted(self, versions: Sequence[Version]) -> list[Version]:
        return [*versions[: self.zero], *versions[self.zero + 1 :]]

    def rings(self) -> list[list[int]]:
        """The shifted levels, from the inside out, with those of one size together."""
        sizes = sorted({abs(level) for level in self.levels if level})
        return [[level for level in self.levels if abs(level) == size] for size in sizes]


PAPER_SHAPE = Shape(levels=(-2, -1, 0, 1, 2), sentences=5)


def symmetric_levels(count: int) -> list[int]:
    """Of an odd count."""
    return list(range(-(count // 2), count // 2 + 1))


def size_of(sentences: Grid) -> str:
    return f"{counted(len(sentences), 'sentence')} of {len(sentences[0])} versions"


def level_label(level: float) -> str:
    return f"{level:+}".replace("-", "\u2212") if level else "0"


def in_words(count: int) -> str:
    return _NUMBERS[count]


def counted_in_words(count: int, noun: str) -> str:
    """Such as 'one prompt' or 'five prompts'."""
    return f"{in_words(count)} {noun}{'' if count == 1 else 's'}"
