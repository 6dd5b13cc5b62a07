"""Carrying out the stop rule: tasks that a direction no longer needs are skipped, and come back if it does."""

from collections.abc import Iterable

from django.db.models import Count, Q

from annotation.lib.bulk import batches
from annotation.models import Answer, Assignment, Direction, Round, Seat
from annotation.protocol.forms.paper import INTERPRETABLE
from annotation.protocol.rules import Rules
from annotation.protocol.stopping import is_decided

Status = Assignment.Status
BATCH_DIRECTIONS = 500


def lock_direction(round: Round, direction: int | None) -> None:
    """Before its answers change, so that two people who answer at once each count the other's vote."""
    if round.rules.stop != "never" and direction:
        list(Direction.objects.filter(pk=direction).select_for_update(no_key=True).values_list("pk"))


def apply_stop_rule(round: Round, directions: Iterable[int | None]) -> None:
    if round.rules.stop == "never":
        return
    ids = sorted({direction for direction in directions if direction})
    for batch in batches(ids, BATCH_DIRECTIONS):
        decided = _decided(round.rules, batch)
        undecided = set(batch) - decided
        Assignment.objects.filter(task__direction__in=decided).waiting().update(status=Status.SKIPPED)
        skipped = Assignment.objects.filter(task__direction__in=undecided).filter(status=Status.SKIPPED)
        skipped.update(status=Status.WAITING)


def pass_on_the_rest(seat: Seat) -> None:
    """A crowd's finisher has gone. What they were spared moves to spare seats, which are free once it is needed again.

    A spare seat never has one direction twice, or more tasks than the finisher's had.
    """
    real = seat.assignments.real()
    rest = list(real.exclude(status=Status.ANSWERED).values_list("pk", "task__direction"))
    if not rest:
        return
    most = real.count()
    spare = Seat.objects.filter(round=seat.round_id, is_spare=True, annotator=None, kept_for=None)
    held: dict[int, set[int]] = {pk: set() for pk in spare.order_by("pk").values_list("pk", flat=True)}
    for pk, direction in Assignment.objects.real().filter(seat__in=spare).values_list("seat", "task__direction"):
        held[pk].add(direction)
    for assignment, direction in rest:
        taker = next((pk for pk, theirs in held.items() if direction not in theirs and len(theirs) < most), None)
        taker = taker or Seat.objects.create(round_id=seat.round_id, is_spare=True).pk
        held.setdefault(taker, set()).add(direction)
        Assignment.objects.filter(pk=assignment).update(seat=taker)


def _decided(rules: Rules, directions: list[int]) -> set[int]:
    answers = Answer.objects.counted().filter(task__direction__in=directions)
    votes = answers.values_list("task__direction", "task__direction__task_count").annotate(
        all=Count("pk"), positive=Count("pk", filter=Q(verdict__in=INTERPRETABLE))
    )
    decided = set()
    for direction, tasks, count, positive in votes:
        if is_decided(rules.stop, positive, count - positive, tasks * rules.answers_per_task):
            decided.add(direction)
    return decided
