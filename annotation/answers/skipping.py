"""Carrying out the stop rule: tasks that a direction no longer needs are skipped, and come back if it does."""

from collections.abc import Iterable

from django.db.models import Count, Q

from annotation.models import Answer, Assignment, Direction, Round
from annotation.protocol.forms.paper import INTERPRETABLE
from annotation.protocol.stopping import is_decided

Status = Assignment.Status
CHUNK = 500


def lock_direction(round: Round, direction: int | None) -> None:
    """Before its answers change, so that two people who answer at once each count the other's vote."""
    if round.study["stop"] != "never" and direction:
        list(Direction.objects.filter(pk=direction).select_for_update(no_key=True).values_list("pk"))


def apply_stop_rule(round: Round, directions: Iterable[int | None]) -> None:
    rule, ids = round.study["stop"], sorted({direction for direction in directions if direction})
    for start in range(0, len(ids) if rule != "never" else 0, CHUNK):
        chunk = ids[start : start + CHUNK]
        votes = (
            Answer.objects.filter(task__direction__in=chunk, excluded=False)
            .values_list("task__direction", "task__direction__task_count")
            .annotate(all=Count("pk"), positive=Count("pk", filter=Q(verdict__in=INTERPRETABLE)))
        )
        decided = {
            direction
            for direction, tasks, count, positive in votes
            if is_decided(rule, positive, count - positive, tasks * round.study["answers_per_task"])
        }
        for among, before, after in (
            (decided, Status.WAITING, Status.SKIPPED),
            (set(chunk) - decided, Status.SKIPPED, Status.WAITING),
        ):
            Assignment.objects.filter(task__direction__in=among).filter(status=before).update(status=after)
