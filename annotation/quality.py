"""Practice tasks and attention checks. They have no direction, so they can never enter the tables."""

import random
import tomllib
from pathlib import Path

from annotation.models import Assignment, Round, Seat, Task
from annotation.rules import KnownTask
from annotation.vocabulary import LEVELS

BUNDLED_PRACTICE = Path(__file__).with_name("practice.toml")


def check_task_ids(round: Round) -> list[int]:
    """Found among the few tasks without a direction, since a filter on the round would read all of its tasks."""
    known = Task.objects.filter(direction=None, kind=Task.Kind.CHECK).values_list("pk", "round")
    return [pk for pk, owner in known if owner == round.pk]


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


def queue_known_tasks(round: Round, seats: list[Seat]) -> None:
    """Give each seat's holder those they have not answered: practice first and in order, checks anywhere."""
    known = list(round.tasks.filter(direction=None).values_list("pk", "kind", "number"))
    for seat in seats if known else ():
        answered = set(Task.objects.filter(direction=None, answers__annotator=seat.annotator_id).values_list("pk"))
        shuffler = random.Random(f"{round.rules.seed}/{seat.annotator}")
        Assignment.objects.bulk_create(
            Assignment(
                task_id=task, seat=seat, position=-1 / number if kind == Task.Kind.PRACTICE else shuffler.random()
            )
            for task, kind, number in known
            if (task,) not in answered
        )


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
