"""What an admin should know before opening a round."""

from dataclasses import dataclass

from django.db.models import Avg, Count, Min, Q, Sum

from annotation.lib.phrases import counted
from annotation.models import Round
from annotation.protocol.methods import method_order
from annotation.protocol.provenance import AutoencoderRecord, Magnitude
from generation.inputs.recipe import POOR_RECONSTRUCTION

MANY_DEGENERATE = 0.25


@dataclass(frozen=True)
class MethodReview:
    """One model's directions by one method."""

    model: str
    method: str
    magnitude: Magnitude | None
    directions: int
    without_effect: int
    task_total: int
    sentences_tried: int | None
    sentences_kept: int | None
    degenerate_share: float | None
    sample: int | None  # a direction that has tasks

    @property
    def filtered(self) -> float | None:
        if not self.sentences_tried:
            return None
        return 1 - (self.sentences_kept or 0) / self.sentences_tried


@dataclass(frozen=True)
class Review:
    models: list[tuple[str, AutoencoderRecord]]
    methods: list[MethodReview]
    warnings: list[str]


def review(round: Round) -> Review:
    models = sorted(round.provenance.models.items())
    methods = _review_methods(round)
    warnings = []
    for name, record in models:
        if record.reconstructed < POOR_RECONSTRUCTION:
            warnings.append(
                f"{name} reconstructs only {record.reconstructed:.0%} of its sentences, so its text may be garbled "
                "even at level 0. Read some of its tasks before you open the round."
            )
    for cell in methods:
        warnings += [f"{cell.model}, {cell.method}: {warning}" for warning in _warnings(cell)]
    return Review(models, methods, warnings)


def _review_methods(round: Round) -> list[MethodReview]:
    cells = round.directions.values("model", "method").annotate(
        directions=Count("pk"),
        without_effect=Count("pk", filter=Q(no_effect=True)),
        task_total=Sum("task_count"),
        sentences_tried=Sum("tried"),
        sentences_kept=Sum("survived"),
        degenerate_share=Avg("degenerate"),
        sample=Min("pk", filter=Q(task_count__gt=0)),
    )
    methods = []
    for cell in cells:
        record = round.provenance.models.get(cell["model"])
        magnitude = record.magnitudes.get(cell["method"]) if record else None
        methods.append(MethodReview(magnitude=magnitude, **cell))
    return sorted(methods, key=lambda cell: (cell.model, method_order(cell.method)))


def _warnings(cell: MethodReview) -> list[str]:
    found = []
    if cell.magnitude and not cell.magnitude.reached:
        found.append("even the largest magnitude changed fewer than three quarters of the sentences.")
    if cell.magnitude and cell.magnitude.lowest:
        found.append(
            "even the smallest magnitude changed three quarters of the sentences, "
            "so it may show more change than other methods."
        )
    if cell.degenerate_share and cell.degenerate_share > MANY_DEGENERATE:
        found.append(f"{cell.degenerate_share:.0%} of the shifted versions are degenerate.")
    if cell.without_effect:
        lack = counted(cell.without_effect, "direction has no tasks, and counts", "directions have no tasks, and count")
        found.append(f"{lack} as not interpretable.")
    return found
