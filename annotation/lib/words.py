"""Words, widths and writing direction, in any script."""

import unicodedata
from collections import Counter

import wcwidth
from icu4py.breakers import WordBreaker


def segments(text: str) -> list[str]:
    """Its words, and the signs and white space between them. ICU has dictionaries for scripts that set no spaces."""
    return list(WordBreaker(text, "und"))


def words_of(text: str) -> list[str]:
    if text.isascii() and text.isalpha():
        return [text]
    return [segment for segment in segments(text) if any(map(str.isalnum, segment))]


def width_of(text: str) -> int:
    """In the widths of Latin letters."""
    return len(text) if text.isascii() else wcwidth.width(text, control_codes="ignore")


def count_directions(text: str) -> tuple[int, int]:
    """How many of its letters run left to right, and how many right to left."""
    if text.isascii():
        return sum(map(str.isalpha, text)), 0
    kinds = Counter(map(unicodedata.bidirectional, text))
    return kinds["L"], kinds["R"] + kinds["AL"]


def direction_of(text: str) -> str:
    """That of most of its letters. A browser goes by the first, which may be a foreign name's."""
    if text.isascii():
        return "ltr"
    left_to_right, right_to_left = count_directions(text)
    return "rtl" if right_to_left > left_to_right else "ltr"
