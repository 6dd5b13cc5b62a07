"""What an admin should know before opening a round."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median

from django.db.models import Avg, Count, Max, Min, Q, Sum

from annotation.lib.phrases import counted, listed
from annotation.models import Round
from annotation.protocol.methods import method_order
from annotation.protocol.provenance import AutoencoderRecord, CausalRecord, Magnitude
from generation.inputs.recipe import POOR_RECONSTRUCTION

MANY_DEGENERATE = 0.25
# Text this many times as surprising as the unshifted text is usually no longer language.
BROKEN_PERPLEXITY = 8
MOST_NAMED = 10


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
    least_magnitude: float | None
    most_magnitude: float | None
    least_divergence: float | None
    most_divergence: float | None
    perplexities: list[float | None]  # by level: the median over its directions
    broken: list[int]  # the numbers of directions whose text breaks at some level

    @property
    def filtered(self) -> float | None:
        if not self.sentences_tried:
            return None
        return 1 - (self.sentences_kept or 0) / self.sentences_tried


@dataclass(frozen=True)
class Review:
    models: list[tuple[str, AutoencoderRecord | CausalRecord]]
    methods: list[MethodReview]
    warnings: list[str]

    @property
    def is_of_causal_models(self) -> bool:
        return any(isinstance(record, CausalRecord) for _, record in self.models)


def review(round: Round) -> Review:
    models = sorted(round.provenance.models.items())
    methods = _review_methods(round)
    warnings = []
    for name, record in models:
        warnings += _warnings_of_model(name, record)
    if round.rules.crowd and not round.rules.consent:
        warnings.append("This crowd round has no consent page, so each arrival's id is stored without one.")
    if round.rules.decoys:
        with_decoys = set(round.directions.filter(decoy=True).values_list("model", flat=True))
        for model in sorted({cell.model for cell in methods} - with_decoys):
            cause = ", since too few of its directions had an effect" if round.is_generated else ""
            warnings.append(f"{model} has no decoys{cause}.")
    for cell in methods:
        warnings += [f"{cell.model}, {cell.method}: {warning}" for warning in _warnings(round, cell)]
    return Review(models, methods, warnings)


def _review_methods(round: Round) -> list[MethodReview]:
    cells = (
        round.directions.real()
        .values("model", "method")
        .annotate(
            directions=Count("pk"),
            without_effect=Count("pk", filter=Q(no_effect=True)),
            task_total=Sum("task_count"),
            sentences_tried=Sum("tried"),
            sentences_kept=Sum("survived"),
            degenerate_share=Avg("degenerate"),
            sample=Min("pk", filter=Q(task_count__gt=0)),
            least_magnitude=Min("magnitude"),
            most_magnitude=Max("magnitude"),
            least_divergence=Min("divergence"),
            most_divergence=Max("divergence"),
        )
    )
    perplexities = _perplexities(round)
    methods = []
    for cell in cells:
        record = round.provenance.models.get(cell["model"])
        magnitude = record.magnitudes.get(cell["method"]) if record else None
        by_number = perplexities[cell["model"], cell["method"]]
        broken = [number for number, levels in by_number.items() if _is_broken(levels, round.rules.shape.zero)]
        medians = [_median(level) for level in zip(*by_number.values(), strict=True)]
        methods.append(MethodReview(magnitude=magnitude, perplexities=medians, broken=broken, **cell))
    return sorted(methods, key=lambda cell: (cell.model, method_order(cell.method)))


def _perplexities(round: Round) -> dict[tuple[str, str], dict[int, list[float | None]]]:
    found: dict[tuple[str, str], dict[int, list[float | None]]] = defaultdict(dict)
    if round.is_generated and round.rules.continuations:
        measured = round.directions.filter(perplexities__isnull=False).order_by("number")
        for model, method, number, levels in measured.values_list("model", "method", "number", "perplexities"):
            found[model, method][number] = levels or []
    return found


def _median(values: tuple[float | None, ...]) -> float | None:
    known = [value for value in values if value]
    return median(known) if known else None


def _is_broken(levels: list[float | None], zero: int) -> bool:
    unshifted = levels[zero]
    return bool(unshifted and max(filter(None, levels)) > BROKEN_PERPLEXITY * unshifted)


def _warnings_of_model(name: str, record: AutoencoderRecord | CausalRecord) -> list[str]:
    found = []
    if isinstance(record, AutoencoderRecord) and record.reconstructed < POOR_RECONSTRUCTION:
        found.append(
            f"{name} reconstructs only {record.reconstructed:.0%} of its sentences, so its text may be garbled "
            "even at level 0. Read some of its tasks before you open the round."
        )
    if isinstance(record, CausalRecord) and record.long_prompts:
        found.append(f"{name}: {counted(record.long_prompts, 'prompt was', 'prompts were')} too long, and skipped.")
    if isinstance(record, CausalRecord) and record.damaged_prompts:
        lines = counted(record.damaged_prompts, "line")
        found.append(f"{name}: skipped {lines} of its prompts, for a NUL character or broken JSON.")
    for method, count in record.left_out.items():
        more = counted(count, "more direction")
        found.append(f"{name}, {method}: its file has {more}, past the number that the study's `directions` allows.")
    for method, other in record.foreign_vectors.items():
        found.append(f"{name}, {method}: the dictionary says that it is of {other}. Check that this is the same model.")
    return found


def _warnings(round: Round, cell: MethodReview) -> list[str]:
    found = []
    if cell.broken:
        numbers = [str(number) for number in cell.broken[:MOST_NAMED]]
        more = [f"{len(cell.broken) - MOST_NAMED} more"] if cell.broken[MOST_NAMED:] else []
        setting = "divergence" if cell.magnitude and cell.magnitude.automatic else "magnitude"
        found.append(
            f"the text may break in direction {listed(numbers + more)}, where perplexity grows more than "
            f"{BROKEN_PERPLEXITY}-fold. Read those tasks, and consider a lower {setting}."
        )
    if cell.magnitude and not cell.magnitude.reached:
        if round.rules.continuations:
            found.append(f"some directions could not be brought to a divergence of {round.study.divergence:g}.")
        else:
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
