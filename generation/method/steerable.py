"""What the method needs of a model."""

from collections.abc import Sequence
from typing import Protocol, TypedDict, Unpack

from torch import Tensor


class Sampling(TypedDict, total=False):
    top_p: float | None  # None is greedy
    temperature: float
    seed: int
    streams: Sequence[int]  # rows with the same number share their luck
    max_tokens: int


class Steerable(Protocol):
    @property
    def width(self) -> int:
        """The length of a direction."""

    def represent(self, texts: Sequence[str]) -> Tensor:
        """A row for each text, on the CPU. Directions are found among these."""

    def write(self, texts: Sequence[str], shifts: Tensor, **sampling: Unpack[Sampling]) -> list[str]:
        """What the model makes of each text under the shift in its row."""
