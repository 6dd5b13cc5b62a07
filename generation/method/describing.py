"""What can be said of a direction from its decodings alone."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from itertools import chain, pairwise
from statistics import fmean

from annotation.lib.words import words_of
from annotation.protocol.shape import Shape

# English words that cannot end a sentence or follow an article. Text in other languages is not held to these.
ARTICLES = {"a", "an", "the"}
NEEDS_MORE = ARTICLES | {"and", "or", "of", "with", "in", "on", "at", "to", "for", "as", "is", "are", "while"}
# The chance, for a direction that only adds noise, of claiming anything at all.
FALSE_CLAIM_RATE = 0.05
MOST_WORDS = 5
_LENGTH = ""  # tested among the words, under a name that no word has


def describe(sentences: Iterable[Sequence[str]]) -> str:
    """Such as "longer by 3.2 words; + two, are; − a, is", as the level rises. Empty when nothing is more than chance.

    Each distinct sentence casts one vote on its length and on each word: more on the plus side, or on the minus side.
    """
    distinct = {tuple(versions) for versions in sentences}
    rises = _beyond_chance(_votes(distinct))
    parts = []
    if _LENGTH in rises:
        growth = fmean(len(_words(versions[-1])) - len(_words(versions[0])) for versions in distinct)
        if rises.pop(_LENGTH) == (growth > 0):
            parts.append(f"{'longer' if growth > 0 else 'shorter'} by {abs(growth):.1f} words")
    for sign, rising in (("+", True), ("\u2212", False)):
        words = [word for word in rises if rises[word] == rising]
        if words:
            parts.append(f"{sign} {', '.join(words[:MOST_WORDS])}")
    return "; ".join(parts)


def _votes(sentences: Iterable[Sequence[str]]) -> dict[str, list[int]]:
    """For each word, how many sentences have more of it in their lower half of versions, and in their upper half."""
    votes: dict[str, list[int]] = defaultdict(lambda: [0, 0])
    for versions in sentences:
        half = len(versions) // 2
        gains = Counter(chain.from_iterable(map(_words, versions[-half:])))
        for word in chain.from_iterable(map(_words, versions[:half])):
            gains[word] = gains.get(word, 0) - 1
        gains[_LENGTH] = gains.total()
        for word, gain in gains.items():
            if gain:
                votes[word][gain > 0] += 1
    return votes


def _beyond_chance(votes: dict[str, list[int]]) -> dict[str, bool]:
    """Whether each such word rises, the clearest first."""
    # Tarone's correction: a word too rare ever to pass the test does not count against the others.
    best = sorted(_sign_test(0, falls + rises) for falls, rises in votes.values())
    tests = 1
    while tests < len(best) and best[tests] <= FALSE_CLAIM_RATE / tests:
        tests += 1
    ranked = sorted((_sign_test(*count), word) for word, count in votes.items())
    return {word: votes[word][1] > votes[word][0] for p, word in ranked if p <= FALSE_CLAIM_RATE / tests}


def degenerate_share(sentences: Sequence[Sequence[str]], shape: Shape, *, are_cut: bool = False) -> float | None:
    """The share of shifted versions that are empty or mostly repeats, or have a flaw that the unshifted one lacks.

    Continuations `are_cut` at a length, so their endings say nothing.
    """
    broken = []
    for versions in sentences:
        forgiven = _flaws(shape.unshifted(versions)) | ({"dangling", "unstopped"} if are_cut else set())
        broken += [_is_degenerate(text) or bool(_flaws(text) - forgiven) for text in shape.shifted(versions)]
    return fmean(broken) if broken else None


def _flaws(text: str) -> set[str]:
    words = _words(text)
    pairs = list(pairwise(words))
    found = {
        "doubled": any(first == second for first, second in pairs),
        "bare article": any(first in ARTICLES and second in NEEDS_MORE for first, second in pairs),
        "dangling": bool(words) and words[-1] in NEEDS_MORE,
        "unstopped": text.rstrip()[-1:].isalnum(),
    }
    return {flaw for flaw, is_there in found.items() if is_there}


def _is_degenerate(text: str) -> bool:
    words = _words(text)
    repeats = len(words) - len(set(words))
    if 2 * repeats >= len(words):
        return True
    return repeats >= 2 and any(a == b == c for a, b, c in zip(words, words[1:], words[2:], strict=False))


@lru_cache(maxsize=1024)  # both figures read the same sentences
def _words(text: str) -> list[str]:
    return words_of(text.casefold())


@cache
def _sign_test(falls: int, rises: int) -> float:
    total = falls + rises
    return min(1, 2 * sum(math.comb(total, k) for k in range(min(falls, rises) + 1)) / 2**total)
