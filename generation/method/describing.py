"""What can be said of a direction from its decodings alone."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from annotation.protocol.shape import Shape
from generation.method.word_table import WordTable

# English words that cannot end a sentence or follow an article. Text in other languages is not held to these.
ARTICLES = {"a", "an", "the"}
NEEDS_MORE = ARTICLES | {"and", "or", "of", "with", "in", "on", "at", "to", "for", "as", "is", "are", "while"}
# The chance, for a direction that only adds noise, of claiming anything at all.
FALSE_CLAIM_RATE = 0.05
# With fewer, a word could not pass the sign test even if all of them agreed.
FEWEST_VOTES = math.ceil(math.log2(2 / FALSE_CLAIM_RATE))
MOST_WORDS = 5
# Few enough that their arrays stay in the processor's cache.
BATCH_SENTENCES = 4000
THREADS = 2  # about half of the work is outside the interpreter's lock
_LENGTH = ""  # tested among the words, under a name that no word has

Sentences = Sequence[Sequence[str]]  # one direction's, each with its versions
Votes = dict[str, tuple[int, int]]  # by word: the sentences in which it falls, and those in which it rises


class Summary(NamedTuple):
    # Such as "longer by 3.2 words; + two, are; − a, is", as the level rises. Empty when nothing is more than chance.
    description: str
    # The share of shifted versions that are empty or mostly repeats, or have a flaw that the unshifted one lacks.
    degenerate: float | None


def summarise(directions: Iterable[Sentences], shape: Shape, *, are_cut: bool = False) -> list[Summary]:
    """One for each direction. Continuations `are_cut` at a length, so their endings say nothing."""
    of_batch = partial(_summarise_batch, shape=shape, are_cut=are_cut)
    with ThreadPoolExecutor(THREADS) as threads:
        return list(chain.from_iterable(threads.map(of_batch, _batches(directions))))


def _batches(directions: Iterable[Sentences]) -> Iterator[list[Sentences]]:
    batch: list[Sentences] = []
    size = 0
    for sentences in directions:
        batch.append(sentences)
        size += len(sentences)
        if size >= BATCH_SENTENCES:
            yield batch
            batch = []
            size = 0
    yield batch


def _summarise_batch(directions: list[Sentences], shape: Shape, are_cut: bool) -> list[Summary]:
    """A sentence that a direction has several times is read once, and casts one vote."""
    distinct = [Counter(map(tuple, sentences)) for sentences in directions]
    if not any(distinct):
        return [Summary("", None)] * len(directions)
    table = WordTable.of(list(chain.from_iterable(chain.from_iterable(distinct))))
    sizes = list(map(len, distinct))
    direction = np.repeat(np.arange(len(directions)), sizes)  # of each sentence

    times = np.fromiter(chain.from_iterable(counts.values() for counts in distinct), int)
    broken = np.bincount(direction, times * _count_degenerate(table, shape, are_cut), len(directions)).tolist()
    lengths = table.lengths.reshape(-1, len(shape.levels))
    growth = np.bincount(direction, lengths[:, -1] - lengths[:, 0], len(directions)).tolist()
    votes = _votes(table, direction, len(shape.levels))

    summaries = []
    for place, sentences in enumerate(directions):
        if sentences:
            shifted = len(sentences) * (len(shape.levels) - 1)
            summaries.append(Summary(_describe(votes[place], growth[place] / sizes[place]), broken[place] / shifted))
        else:
            summaries.append(Summary("", None))
    return summaries


def _describe(votes: Votes, growth: float) -> str:
    rises = _beyond_chance(votes)
    parts = []
    if _LENGTH in rises and rises.pop(_LENGTH) == (growth > 0):
        parts.append(f"{'longer' if growth > 0 else 'shorter'} by {abs(growth):.1f} words")
    for sign, rising in (("+", True), ("\u2212", False)):
        words = [word for word in rises if rises[word] == rising]
        if words:
            parts.append(f"{sign} {', '.join(words[:MOST_WORDS])}")
    return "; ".join(parts)


def _votes(table: WordTable, direction: np.ndarray, levels: int) -> dict[int, Votes]:
    """By direction. A sentence votes on its length and on each word: more in its upper versions, or in its lower."""
    names = [*table.vocabulary, _LENGTH]
    sides = np.sign(2 * np.arange(levels) - (levels - 1))  # a version in the very middle is on neither
    side = np.tile(sides, len(direction))[table.text]
    sentence = np.repeat(np.arange(len(direction)), levels)[table.text]
    keys, lower, upper = _count_signs(sentence * len(names) + table.word, side)
    voter, word = np.divmod(keys, len(names))

    word_keys = direction[voter] * len(names) + word
    length_keys = direction * len(names) + names.index(_LENGTH)
    length_gains = table.lengths.reshape(-1, levels) @ sides
    keys, falls, rises = _count_signs(np.append(word_keys, length_keys), np.append(upper - lower, length_gains))

    votes: dict[int, Votes] = defaultdict(dict)
    rows = np.column_stack([*np.divmod(keys, len(names)), falls, rises])
    for place, name, its_falls, its_rises in rows[falls + rises >= FEWEST_VOTES].tolist():
        votes[place][names[name]] = its_falls, its_rises
    return votes


def _count_signs(keys: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct keys, and how many of the values under each are negative, and how many positive."""
    marked = np.sort((2 * keys + (values > 0))[values != 0])
    keys = marked >> 1
    ends = np.flatnonzero(np.diff(keys, append=-1))
    positive = np.diff((marked & 1).cumsum()[ends], prepend=0)
    return keys[ends], np.diff(ends, prepend=-1) - positive, positive


def _beyond_chance(votes: Votes) -> dict[str, bool]:
    """Whether each such word rises, the clearest first."""
    # Tarone's correction: a word too rare ever to pass the test does not count against the others.
    best = sorted(_sign_test(0, falls + rises) for falls, rises in votes.values())
    tests = 1
    while tests < len(best) and best[tests] <= FALSE_CLAIM_RATE / tests:
        tests += 1
    ranked = sorted((_sign_test(*count), word) for word, count in votes.items())
    return {word: votes[word][1] > votes[word][0] for p, word in ranked if p <= FALSE_CLAIM_RATE / tests}


@cache
def _sign_test(falls: int, rises: int) -> float:
    total = falls + rises
    return min(1, 2 * sum(math.comb(total, k) for k in range(min(falls, rises) + 1)) / 2**total)


def _count_degenerate(table: WordTable, shape: Shape, are_cut: bool) -> np.ndarray:
    """For each sentence: how many of its shifted versions are."""
    is_doubled = table.has_next & (table.word[:-1] == table.word[1:])
    needs_more = table.is_one_of(NEEDS_MORE)
    is_bare_article = table.has_next & table.is_one_of(ARTICLES)[:-1] & needs_more[1:]
    flaws = [table.texts_with(is_doubled), table.texts_with(is_bare_article)]
    if not are_cut:
        is_dangling = needs_more & ~np.append(table.has_next, False)
        flaws += [table.texts_with(is_dangling), table.is_unstopped]

    is_tripled = is_doubled[:-1] & is_doubled[1:]
    is_looping = table.texts_with(is_tripled) | (2 * table.repeats() >= table.lengths)
    is_degenerate = is_looping.reshape(-1, len(shape.levels))
    for flaw in flaws:
        by_level = flaw.reshape(-1, len(shape.levels))
        is_degenerate |= by_level & ~by_level[:, [shape.zero]]
    return np.delete(is_degenerate, shape.zero, axis=1).sum(axis=1)
