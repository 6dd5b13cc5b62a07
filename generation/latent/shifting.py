"""Moving sentences along directions: the five levels, the filter, and the choice of a magnitude."""

import math
import random
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from annotation.vocabulary import SENTENCES_PER_TASK, Grid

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

    def both_ways(pairs: Sequence[int], scale: float) -> list[tuple[str, str]]:
        streams = [places[pair] for pair in pairs]
        latents, steps = pool.latents[streams], scale * shifts[list(pairs)]
        texts = decode(torch.cat([latents - steps, latents + steps]), streams * 2)
        return list(zip(texts[: len(pairs)], texts[len(pairs) :], strict=True))

    inner = both_ways(range(len(places)), 0.5)
    versions = [[below, pool.middles[place], above] for place, (below, above) in zip(places, inner, strict=True)]
    # Three identical versions already fail, so their outer levels are never decoded.
    moving = [pair for pair, three in enumerate(versions) if passes_filter(three)]
    for pair, (lowest, highest) in zip(moving, both_ways(moving, 1), strict=True):
        versions[pair] = [lowest, *versions[pair], highest]
    return [found if passes_filter(found) else None for found in versions]


def choose_magnitude(
    decode: Decode, pool: Pool, hidden: Sequence[int], vectors: Tensor, spread: float
) -> tuple[float, bool]:
    """The lowest rung at which three quarters of the pairs pass, and whether any rung did."""
    spaced = vectors[[pair * len(vectors) // len(hidden) for pair in range(len(hidden))]]

    def passes(rung: float) -> bool:
        kept = filtered_versions(decode, pool, hidden, rung * spread * spaced)
        return sum(map(bool, kept)) >= math.ceil(PASS_SHARE * len(hidden))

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
