"""Practice tasks and attention checks. They have no direction, so they can never enter the tables."""

import random
import tomllib
from pathlib import Path

from annotation.models import Assignment, Round, Seat, Task
from annotation.protocol.forms.paper import LEVELS
from annotation.protocol.rules import KnownTask

BUNDLED_PRACTICE = Path(__file__).parents[1] / "protocol/forms/practice.toml"


def add_known_tasks(round: Round) -> None:
    rules = round.rules
    practice = rules.practice_tasks
    if rules.practice and not practice:
        practice = [KnownTask(**task) for task in tomllib.loads(BUNDLED_PRACTICE.read_text(encoding="utf-8"))["tasks"]]
    checks = [*rules.check_tasks, *_unchanging_tasks(round, rules.attention_checks)]
    Task.objects.bulk_create(
        Task(
            round=round,
            kind=kind,
            number=number,
            sentences=known.sentences,
            expected=" ".join(dict.fromkeys(known.expected)),
            feedback=known.feedback,
        )
        for kind, tasks in ((Task.Kind.PRACTICE, practice), (Task.Kind.CHECK, checks))
        for number, known in enumerate(tasks, 1)
    )


def queue_known_tasks(round: Round, seat: Seat) -> None:
    """Give the seat's holder those they have not answered: practice first and in order, checks anywhere."""
    known = Task.objects.filter(direction=None).values_list("pk", "round", "kind", "number")
    answered = Task.objects.filter(direction=None, answers__annotator=seat.annotator_id).values_list("pk", flat=True)
    shuffler = random.Random(f"{round.rules.seed}/{seat.annotator}")
    assignments = []
    for task, owner, kind, number in known.exclude(pk__in=answered).order_by("pk"):
        if owner == round.pk:  # a filter on the round would read all of its tasks
            position = -1 / number if kind == Task.Kind.PRACTICE else shuffler.random()
            assignments.append(Assignment(task_id=task, seat=seat, position=position))
    Assignment.objects.bulk_create(assignments)


def _unchanging_tasks(round: Round, count: int) -> list[KnownTask]:
    """The round's own unshifted sentences at all five levels. Whoever reads them sees that nothing changes."""
    if not count:
        return []
    real = list(round.tasks.order_by("pk").values_list("pk", flat=True))
    chosen = random.Random(round.rules.seed).sample(real, min(count, len(real)))
    return [
        KnownTask(
            sentences=[[versions[2]] * len(LEVELS) for versions in task.sentences], expected=["no", "not_coherent"]
        )
        for task in Task.objects.filter(pk__in=chosen).order_by("pk")
    ]
