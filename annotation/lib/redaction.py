"""Keeping secrets and names out of text that others will read."""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache

# Links carry their secret in the path.
SECRET_PATH = re.compile(r"(/(?:join|crowd|enter|password)/)\S+")
# Chinese, Japanese, Korean and Thai names are not set apart from the words around them.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_LETTER = rf"[^\W_{_UNSPACED}]"
# A name can begin an email address, whose domain would tell where they work.
_REST_OF_ADDRESS = r"(?:[\w.+-]{0,64}@[\w-]+(?:\.[\w-]+)+)?"
_TOKEN = re.compile(rf"{_LETTER}+|[{_UNSPACED}]")


def without_secrets(text: str) -> str:
    return SECRET_PATH.sub(r"\1…", text)


class Redactor:
    """Replaces whole names in free text, in any letter case; with `parts`, also a capitalised word of a name."""

    def __init__(self, stand_ins: Mapping[str, str], *, parts: bool = True) -> None:
        # By first word, so that a text is searched only for the few names that it might hold.
        self._patterns: dict[str, dict[str, str]] = defaultdict(dict)
        for name, stand_in in stand_ins.items():
            self._add(name, r"(?i:" + r"\s+".join(map(re.escape, name.split())) + ")", stand_in)
        if not parts:
            return
        for name, stand_in in stand_ins.items():
            for word in re.split(r"[\s,]+", name):
                if len(word.strip(".")) > 1 and word[0].isalpha() and "@" not in word and word != name:
                    self._add(word, re.escape(word[0].upper() + word[1:]), stand_in)

    def _add(self, name: str, pattern: str, stand_in: str) -> None:
        if len(name) > 1 and (first := _TOKEN.search(name.casefold())):
            before = rf"(?<!{_LETTER})" if re.match(_LETTER, name) else ""
            after = rf"(?!{_LETTER})" if re.match(_LETTER, name[-1]) else ""
            self._patterns[first[0]].setdefault(before + pattern + after + _REST_OF_ADDRESS, stand_in)

    def __call__(self, text: str) -> str:
        if not text:
            return text
        text = without_secrets(text)
        stand_ins: dict[str, str] = {}
        for word in self._patterns.keys() & _TOKEN.findall(text.casefold()):
            stand_ins |= self._patterns[word]
        if not stand_ins:
            return text
        patterns = tuple(sorted(stand_ins, key=lambda pattern: (-len(pattern), pattern)))
        return _any_of(patterns).sub(lambda found: stand_ins[patterns[(found.lastindex or 0) - 1]], text)


@lru_cache(maxsize=1024)
def _any_of(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(f"({pattern})" for pattern in patterns))
