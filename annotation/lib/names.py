"""When two names are the same. Studies, imports and answer files all ask here."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

# Elsewhere a hyphen may be a minus sign, and 'steer 4' is not 'steer -4'.
_HYPHEN_BETWEEN_LETTERS = re.compile(r"(?<=[^\W\d_])-(?=[^\W\d_])")
_CLOSING_PUNCTUATION = ".,;:"
# Persian, Hindi and emoji are spelt with joiners, and right-to-left text needs direction marks.
_WITHOUT_JOINERS = dict.fromkeys(map(ord, "\u200c\u200d\u200e\u200f\u061c"))


def name_key(name: str) -> str:
    """Equal for two spellings of one name, such as 'Custom category' and 'custom_category'."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return "_".join(_HYPHEN_BETWEEN_LETTERS.sub(" ", folded).split())


def spellings(labels: Mapping[str, str]) -> dict[str, str]:
    """From the key of each name, and of its label, to the name."""
    known = {}
    for name, label in labels.items():
        known[name_key(name)] = name
        known[name_key(label)] = name
    return known


def find_clash(names: Iterable[str]) -> str | None:
    """What is wrong, if two of these are the same name, or differ only as a slip would make them differ."""
    seen: dict[str, str] = {}
    for name in names:
        key = name_key(name)
        stem = key.rstrip(_CLOSING_PUNCTUATION) or key
        if stem not in seen:
            seen[stem] = name
        elif seen[stem] == name:
            return f"has {name!r:.80} twice"
        else:
            return f"has both {seen[stem]!r:.80} and {name!r:.80}"
    return None


def is_visible(name: str) -> bool:
    letters = name.translate(_WITHOUT_JOINERS)
    return bool(letters.strip()) and letters.isprintable()
