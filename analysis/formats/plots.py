"""What each figure shows: labelled points with intervals, in panels. The page and matplotlib both draw these."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from analysis.core import AnyResults, ConceptResults, Results
from analysis.core.concepts import CHANCE
from analysis.formats.layout import COUNTED
from analysis.formats.question_layout import cells_of
from analysis.formats.table import records
from annotation.protocol.methods import method_label
from annotation.protocol.own_questions import OwnQuestion

MOST_PANELS = 40
Row = dict[Any, Any]


@dataclass(frozen=True)
class Point:
    label: str
    value: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class Panel:
    title: str
    points: list[Point]
    baseline: float | None = None


@dataclass(frozen=True)
class Plot:
    title: str
    panels: list[Panel]
    baseline_name: str = ""
    ticks: dict[float, str] = field(default_factory=lambda: {0: "0", 0.5: "0.5", 1: "1"})

    @property
    def drawn(self) -> list[Panel]:
        return self.panels[:MOST_PANELS]

    @property
    def caption(self) -> str:
        parts = [self.title if self.title.endswith(("?", ".")) else f"{self.title}.", "Lines are 95% intervals."]
        if any(panel.baseline is not None for panel in self.drawn):
            parts.append(f"Dashed: {self.baseline_name}.")
        if len(self.panels) > MOST_PANELS:
            parts.append(f"Only the first {MOST_PANELS} of {len(self.panels):,} groups are drawn.")
        return " ".join(parts)

    def percent(self, value: float) -> float:
        """How far along the axis a value lies."""
        lowest = min(self.ticks)
        return round(100 * (value - lowest) / (max(self.ticks) - lowest), 1)


def table1_plot(results: Results, *, yes_only: bool) -> Plot:
    suffix = "_yes_only" if yes_only else ""
    passed = {row["model"]: row[f"proportion{suffix}"] for row in records(results.decoys)}
    panels = _panels(records(getattr(results, f"table1{suffix}")), "proportion")
    return Plot(
        f"Share of directions judged interpretable ({COUNTED[yes_only]})",
        [replace(panel, baseline=passed.get(panel.title)) for panel in panels],
        "Decoys that passed",
    )


def scores_plot(results: Results) -> Plot:
    return Plot("Mean score of directions", _panels(records(results.scores), "score"))


def accuracy_plot(results: ConceptResults, *, by_concept: bool) -> Plot:
    def concept_of(row: Row) -> str:
        return f"{row['concept']} ({row['model']})" if len(results.models) > 1 else row["concept"]

    if by_concept:
        panels = _panels(records(results.accuracy_by_concept), "score", concept_of)
    else:
        panels = _panels(records(results.accuracy), "score")
    chance = CHANCE if results.ballots.is_symmetric else None
    title = f"Accuracy by {'concept' if by_concept else 'method'}"
    return Plot(title, [replace(panel, baseline=chance) for panel in panels], "Chance")


def question_plot(results: AnyResults, question: OwnQuestion) -> Plot:
    cells = cells_of(results, question)
    if question.scale:
        ticks = {float(point): str(point) for point in range(1, len(question.scale) + 1)}
        points = ", ".join(f"{point} {label}" for point, label in enumerate(question.scale, 1))
        return Plot(f"{question.text} The mean, on the scale {points}", _panels(cells, "mean"), ticks=ticks)
    if question.choices:
        shares = [cell | share | {"option": option} for cell in cells for option, share in cell["shares"].items()]
        panels = _panels(shares, "share", lambda row: f"{row['model']}: {row['option']}")
        return Plot(f"{question.text} The share of each reply", panels)
    named = [cell | cell["named"] for cell in cells]
    return Plot(f"{question.text} The share of directions that got a reply", _panels(named, "share"))


def _panels(rows: Iterable[Row], value: str, title_of: Callable[[Row], str] = lambda row: row["model"]) -> list[Panel]:
    points: dict[str, list[Point]] = {}
    for row in rows:
        figures = (None if row[key] is None or row[key] != row[key] else row[key] for key in (value, "low", "high"))
        points.setdefault(title_of(row), []).append(Point(method_label(row["method"]), *figures))
    return [Panel(title, points[title]) for title in sorted(points)]
