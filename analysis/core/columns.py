"""A table's column, read through its distinct values, so that a million rows cost little more than the few in them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from annotation.errors import Refused
from annotation.lib.names import name_key
from annotation.lib.sheets import MISSING


@dataclass(frozen=True)
class Column:
    series: pd.Series
    codes: np.ndarray
    values: list[str]

    @classmethod
    def of(cls, series: pd.Series) -> "Column":
        codes, distinct = pd.factorize(series)
        return cls(series, codes, [" ".join(str(value).split()) for value in distinct.tolist()] + [""])  # -1 is missing

    def only(self, rows: np.ndarray) -> "Column":
        codes = np.where(rows, self.codes, -1)
        used = np.bincount(self.codes[rows], minlength=len(self.values))
        return Column(
            self.series, codes, [value if count else "" for value, count in zip(self.values, used, strict=True)]
        )

    def holds(self, *wanted: str) -> np.ndarray:
        hits = np.array([value.casefold() in wanted for value in self.values])
        return hits[self.codes]

    def is_true(self) -> np.ndarray:
        return ~self.holds("false", "0", "0.0", "no", *MISSING)

    def exact_codes(self) -> np.ndarray:
        """From 0. Two rounds' names can differ in letter case alone."""
        return pd.factorize(np.array(self.values, dtype=object))[0][self.codes]

    def refuse(self, rows: Any, fault: str) -> None:
        if rows.any():
            first = rows.argmax()
            value = self.values[self.codes[first]]
            shown = f" {value!r:.80}" if value or "empty" not in fault else ""
            raise Refused(f"Row {self.series.index[first]}: the {self.series.name}{shown} {fault}.")

    def names(
        self,
        limit: int | None = None,
        known: dict[str, str] | None = None,
        order: Callable[[str], Any] = str,
        needed: Any = np.True_,
    ) -> tuple[np.ndarray, list[str]]:
        """Codes and sorted names. Spellings that differ only in letter case or separators are one name."""
        self.refuse(needed & self.holds(""), "is empty")
        spelling = {name_key(value) or value: value for value in sorted(self.values) if value} | (known or {})
        named = [spelling.get(name_key(value) or value) for value in self.values]
        names = sorted({name for name in named if name}, key=order)
        if limit and len(names) > limit:
            raise Refused(f"The {self.series.name} column has {len(names):,} different values; the limit is {limit}.")
        indices = {name: index for index, name in enumerate(names)}
        return np.array([indices.get(name or "", -1) for name in named])[self.codes], names

    def choices(self, allowed: Sequence[str], known: dict[str, str]) -> np.ndarray:
        """Indices into `allowed`, and -1 for an empty cell."""
        indices = {**dict.fromkeys(MISSING, -1), **{name: index for index, name in enumerate(allowed)}}
        codes = np.array([indices.get(known.get(name, name), -2) for name in map(name_key, self.values)])[self.codes]
        self.refuse(codes == -2, f"is not one of {', '.join(allowed)}")
        return codes

    def whole_numbers(self, needed: Any = np.True_) -> np.ndarray:
        numbers = pd.to_numeric(pd.Series(self.values, dtype=object), errors="coerce").to_numpy(float)
        sound = (numbers >= 0) & (numbers < 2**31) & (numbers == np.floor(numbers))
        self.refuse(~sound[self.codes] & (needed | ~self.holds(*MISSING)), "is not a whole number")
        return np.where(sound, numbers, 0).astype(np.int64)[self.codes]


def combine(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A number from 0 for each pair of codes that occurs, in their order."""
    key = first * (second.max(initial=0) + 1) + second
    if key.max(initial=0) > 4 * len(key):
        return pd.factorize(key, sort=True)[0]
    occurs = np.bincount(key) > 0  # several times faster than hashing
    return (occurs.cumsum() - 1)[key]
