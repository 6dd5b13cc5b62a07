"""What a round of a given size can show, known before anyone answers."""

from bisect import bisect_left
from dataclasses import dataclass
from math import comb

from analysis.core.inference import fisher_exact
from annotation.protocol.sizing import SIGNIFICANCE


@dataclass(frozen=True)
class Detectable:
    """The smallest lead, in directions, that survives Holm's first step. None where no lead does."""

    directions: int
    comparisons: int
    over_nothing: int | None  # when the weaker method has no interpretable direction
    mid_range: int | None  # when the two lie either side of one half, where a lead is hardest to show


def detectable_difference(directions: int, methods: int) -> Detectable:
    comparisons = comb(methods, 2)
    leads = range(directions + 1)

    def shown(weaker: int, lead: int) -> bool:
        return fisher_exact(weaker + lead, directions, weaker, directions) <= SIGNIFICANCE / max(1, comparisons)

    over_nothing = bisect_left(leads, True, key=lambda lead: shown(0, lead))
    mid_range = bisect_left(leads, True, key=lambda lead: shown((directions - lead) // 2, lead))
    return Detectable(directions, comparisons, *(lead if lead in leads else None for lead in (over_nothing, mid_range)))
