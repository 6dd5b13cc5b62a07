"""Moving sentences along directions: the levels, the filter, and a magnitude chosen by the filter."""

import random
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TypeVar

import torch
from torch import Tensor

from annotation.protocol.shape import Grid, Shape

PASS_SHARE = 0.75
# Multiples of the first principal component's standard deviation, from ½ to 64 in steps of √2.
LADDER = tuple(2 ** (rung / 2) for rung in range(-2, 13))
FURTHER_SENTENCES = 10
Survivor = TypeVar("Survivor")


@dataclass(frozen=True)
class Pool:
    """A model's sentences, by index. A sentence's index is also its stream of random numbers, at every level."""

    write: Callable[[Sequence[int], Tensor], list[str]]  # from indices, and a shift for each
    unshifted: list[str]
    shape: Shape
    prompts: list[str] | None = None  # where the texts are continuations

    def write_at(self, indices: Sequence[int], shifts: Tensor, multiples: Sequence[float]) -> list[list[str]]:
        """For each multiple of the shifts, a text for each index. All go in one batch."""
        texts = self.write([*indices] * len(multiples), torch.cat([multiple * shifts for multiple in multiples]))
        return [texts[start * len(indices) : (start + 1) * len(indices)] for start in range(len(multiples))]


@dataclass
class Survivors:
    tried: int = 0
    versions: Grid = field(default_factory=list)
    indices: list[int] = field(default_factory=list)


def filtered_versions(pool: Pool, indices: Sequence[int], shifts: Tensor) -> list[list[str] | None]:
    """The versions of each (sentence, full shift) pair, or None where the filter drops it."""
    shape = pool.shape
    passing = {pair: {0: pool.unshifted[index]} for pair, index in enumerate(indices)}
    # From the inside out, so that no outer level is written for a pair that has already failed.
    for ring in shape.rings():
        pairs = list(passing)
        multiples = [level / shape.reach for level in ring]
        written = pool.write_at([indices[pair] for pair in pairs], shifts[pairs], multiples)
        for level, texts in zip(ring, written, strict=True):
            for pair, text in zip(pairs, texts, strict=True):
                passing[pair][level] = text
        passing = {pair: texts for pair, texts in passing.items() if shape.passes_filter(list(texts.values()))}
    found: list[list[str] | None] = [None] * len(indices)
    for pair, by_level in passing.items():
        found[pair] = [by_level[level] for level in shape.levels]
    return found


def choose_magnitude(pool: Pool, hidden: Sequence[int], vectors: Tensor, spread: float) -> tuple[float, bool]:
    """The lowest rung at which three quarters of the pairs pass, and whether any rung did."""
    shape = pool.shape
    spaced = vectors[[pair * len(vectors) // len(hidden) for pair in range(len(hidden))]]

    @cache  # one rung's outer levels are the inner levels of the rung two above it
    def written_at(*multiples: float) -> list[list[str]]:
        return pool.write_at(hidden, spaced, [multiple * spread for multiple in multiples])

    def passes(rung: float) -> bool:
        by_level = [[pool.unshifted[index] for index in hidden]]
        for ring in shape.rings():
            by_level += written_at(*(rung * level / shape.reach for level in ring))
            passed = sum(shape.passes_filter(versions) for versions in zip(*by_level, strict=True))
            if passed < PASS_SHARE * len(hidden):
                return False
        return True

    lowest = bisect_left(LADDER, True, key=passes)
    if lowest == len(LADDER):
        return LADDER[-1] * spread, False
    return LADDER[lowest] * spread, True


def find_survivors(pool: Pool, shifts: Tensor, first: int, most: int) -> list[Survivors]:
    """Try the first sentences on every direction, and further ones on those that cannot yet fill a task."""
    found = [Survivors() for _ in shifts]
    start = 0
    stop = min(first, most)
    while start < stop:
        rows = []
        indices: list[int] = []
        for row, survivors in enumerate(found):
            if len(survivors.versions) < pool.shape.sentences:
                rows += [row] * (stop - start)
                indices += range(start, stop)
        for row, index, versions in zip(rows, indices, filtered_versions(pool, indices, shifts[rows]), strict=True):
            _count(found[row], index, versions, pool)
        start = stop
        stop = min(stop + FURTHER_SENTENCES, most)
    return found


def unfiltered(pool: Pool, chosen: Sequence[list[int]], shifts: Tensor) -> list[Survivors]:
    """Every version of the sentences that were chosen for each direction."""
    shape = pool.shape
    indices = [index for theirs in chosen for index in theirs]
    rows = [row for row, theirs in enumerate(chosen) for _ in theirs]
    by_level = pool.write_at(indices, shifts[rows], [level / shape.reach for level in shape.levels if level])
    by_level.insert(shape.zero, [pool.unshifted[index] for index in indices])
    found = [Survivors(len(theirs), [], theirs) for theirs in chosen]
    for row, *versions in zip(rows, *by_level, strict=True):
        found[row].versions.append(versions)
    return found


def draw_tasks(survivors: Sequence[Survivor], count: int, seed: int, shape: Shape) -> list[list[Survivor]]:
    if len(survivors) < shape.sentences:
        return []
    chance = random.Random(seed)
    return [chance.sample(survivors, shape.sentences) for _ in range(count)]


def _count(survivors: Survivors, index: int, versions: list[str] | None, pool: Pool) -> None:
    """Two sentences can come out alike, and a task needs different ones. Prompts always differ."""
    survivors.tried += 1
    is_repeat = not pool.prompts and pool.unshifted[index] in (pool.unshifted[other] for other in survivors.indices)
    if versions and not is_repeat:
        survivors.versions.append(versions)
        survivors.indices.append(index)
