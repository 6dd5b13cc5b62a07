"""Carrying out the stop rule: tasks that a direction no longer needs are skipped, and come back if it does."""

from collections.abc import Iterable

from django.db.models import Count, Q

from annotation.lib.bulk import batches
from annotation.models import Answer, Assignment, Direction, Round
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
