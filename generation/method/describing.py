"""What can be said of a direction from its decodings alone."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from operator import itemgetter
from statistics import fmean

# The chance, for a direction that only adds noise, of claiming anything at all.
FALSE_CLAIM_RATE = 0.05
MOST_WORDS = 5
_WORD = re.compile(r"\w+(?:'\w+)?")
_LENGTH = ""  # tested among the words, under a name that no word has
_shifted = itemgetter(0, 1, 3, 4)


def describe(sentences: Iterable[Sequence[str]]) -> str:
    """Such as "longer by 3.2 words; + two, are; − a, is", from level −2 to +2. Empty when nothing is more than chance.

    Each distinct sentence casts one vote on its length and on each word: more on the plus side, or on the minus side.
    """
    votes: dict[str, list[int]] = defaultdict(lambda: [0, 0])
    growth = []
    for versions in {tuple(versions) for versions in sentences}:
        lowest, low, high, highest = map(_words, _shifted(versions))
        gains = Counter(high + highest)
        for word in lowest + low:
            gains[word] = gains.get(word, 0) - 1
        gains[_LENGTH] = gains.total()
        for word, gain in gains.items():
            if gain:
                votes[word][gain > 0] += 1
        growth.append(len(highest) - len(lowest))

    # Tarone's correction: a word too rare ever to pass the test does not count against the others.
    best = sorted(_sign_test(0, sum(count)) for count in votes.values())
    tests = next((k for k in range(1, len(best)) if best[k] > FALSE_CLAIM_RATE / k), len(best))
    ranked = sorted((_sign_test(*count), word) for word, count in votes.items())
    rises = {word: votes[word][1] > votes[word][0] for p, word in ranked if p <= FALSE_CLAIM_RATE / tests}

    parts = []
    if _LENGTH in rises and rises.pop(_LENGTH) == (fmean(growth) > 0):
        parts.append(f"{'longer' if fmean(growth) > 0 else 'shorter'} by {abs(fmean(growth)):.1f} words")
    for sign, rising in (("+", True), ("\u2212", False)):
        if words := [word for word in rises if rises[word] == rising][:MOST_WORDS]:
            parts.append(f"{sign} {', '.join(words)}")
    return "; ".join(parts)


def degenerate_share(sentences: Sequence[Sequence[str]]) -> float | None:
    """The share of shifted versions that are empty, repeat a word three times running, or are mostly repeats."""

    def is_degenerate(text: str) -> bool:
        words = _words(text)
        repeats = len(words) - len(set(words))
        if 2 * repeats >= len(words):
            return True
        return repeats >= 2 and any(a == b == c for a, b, c in zip(words, words[1:], words[2:], strict=False))

    shifted = [text for versions in sentences for text in _shifted(versions)]
    return fmean(map(is_degenerate, shifted)) if shifted else None


@lru_cache(maxsize=1024)  # both figures read the same sentences
def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


@cache
def _sign_test(falls: int, rises: int) -> float:
    total = falls + rises
    return min(1, 2 * sum(math.comb(total, k) for k in range(min(falls, rises) + 1)) / 2**total)
