"""Moving sentences along directions: the five levels, the filter, and the choice of a magnitude."""

import random
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from annotation.protocol.forms.paper import SENTENCES_PER_TASK, Grid

PASS_SHARE = 0.75
# Multiples of the first principal component's standard deviation, from ½ to 64 in steps of √2.
LADDER = tuple(2 ** (rung / 2) for rung in range(-2, 13))
FURTHER_SENTENCES = 10

# Latents and their stream numbers, to sentences.
Decode = Callable[[Tensor, Sequence[int]], list[str]]


@dataclass(frozen=True)
class Pool:
    """A model's sentences. A sentence's place is also its stream of random numbers, at every level."""

    latents: Tensor
    middles: list[str]


@dataclass
class Survivors:
    tried: int
    versions: Grid


def passes_filter(versions: Sequence[str]) -> bool:
    return all(versions.count(version) < 3 for version in versions)


def filtered_versions(decode: Decode, pool: Pool, places: Sequence[int], shifts: Tensor) -> list[list[str] | None]:
    """The five versions of each (sentence, full shift) pair, or None where the filter drops it."""
    versions = _around([[pool.middles[place]] for place in places], _both_ways(decode, pool, places, shifts / 2))
    # Three identical versions already fail, so their outer levels are never decoded.
    moving = [pair for pair, three in enumerate(versions) if passes_filter(three)]
    outer = _both_ways(decode, pool, [places[pair] for pair in moving], shifts[moving])
    for pair, (lowest, highest) in zip(moving, outer, strict=True):
        versions[pair] = [lowest, *versions[pair], highest]
    return [found if passes_filter(found) else None for found in versions]


def choose_magnitude(
    decode: Decode, pool: Pool, hidden: Sequence[int], vectors: Tensor, spread: float
) -> tuple[float, bool]:
    """The lowest rung at which three quarters of the pairs pass, and whether any rung did."""
    spaced = vectors[[pair * len(vectors) // len(hidden) for pair in range(len(hidden))]]

    @cache  # one rung's outer levels are the inner levels of the rung two above it
    def shifted(multiple: float) -> list[tuple[str, str]]:
        return _both_ways(decode, pool, hidden, multiple * spread * spaced)

    def passes(rung: float) -> bool:
        versions = [[pool.middles[place]] for place in hidden]
        for multiple in (rung / 2, rung):
            versions = _around(versions, shifted(multiple))
            if sum(map(passes_filter, versions)) < PASS_SHARE * len(hidden):
                return False
        return True

    lowest = bisect_left(LADDER, True, key=passes)
    return LADDER[min(lowest, len(LADDER) - 1)] * spread, lowest < len(LADDER)


def find_survivors(decode: Decode, pool: Pool, shifts: Tensor, first: int, most: int) -> list[Survivors]:
    """Try the first sentences on every direction, and further ones on those that cannot yet fill a task."""
    found = [Survivors(0, []) for _ in shifts]
    start, stop = 0, min(first, most)
    while start < stop:
        short = [row for row, survivors in enumerate(found) if len(survivors.versions) < SENTENCES_PER_TASK]
        pairs = [(row, place) for row in short for place in range(start, stop)]
        kept = filtered_versions(decode, pool, [place for _, place in pairs], shifts[[row for row, _ in pairs]])
        for (row, _), versions in zip(pairs, kept, strict=True):
            found[row].tried += 1
            # Two sentences can decode alike, and a task needs five different ones.
            if versions and all(versions[2] != other[2] for other in found[row].versions):
                found[row].versions.append(versions)
        start, stop = stop, min(stop + FURTHER_SENTENCES, most)
    return found


def draw_tasks(survivors: Grid, count: int, seed: int) -> list[Grid]:
    if len(survivors) < SENTENCES_PER_TASK:
        return []
    chance = random.Random(seed)
    return [chance.sample(survivors, SENTENCES_PER_TASK) for _ in range(count)]


def _both_ways(decode: Decode, pool: Pool, places: Sequence[int], shifts: Tensor) -> list[tuple[str, str]]:
    latents = pool.latents[list(places)]
    texts = decode(torch.cat([latents - shifts, latents + shifts]), [*places, *places])
    return list(zip(texts[: len(places)], texts[len(places) :], strict=True))


def _around(versions: Grid, ends: list[tuple[str, str]]) -> Grid:
    return [[below, *inside, above] for inside, (below, above) in zip(versions, ends, strict=True)]
