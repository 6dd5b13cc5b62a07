"""Known tasks: practice and attention checks. They have no direction, so they can never enter the tables."""

import random

from annotation.models import Answer, Assignment, Round, Seat, Task
from annotation.protocol.rules import KnownTask, Rules


def add_known_tasks(round: Round) -> None:
    rules = round.rules
    _store(round, Task.Kind.PRACTICE, _practice(rules))
    _store(round, Task.Kind.CHECK, [*rules.check_tasks, *_unchanging_tasks(round)])


def queue_known_tasks(round: Round, seat: Seat) -> None:
    """Give the seat's holder those they have not answered: practice first and in order, checks anywhere."""
    answered = Answer.objects.known().filter(annotator=seat.annotator_id).values("task")
    known = Task.objects.known().exclude(pk__in=answered).order_by("pk")
    shuffler = random.Random(f"{round.rules.seed}/{seat.annotator}")
    assignments = []
    for task, owner, kind, number in known.values_list("pk", "round", "kind", "number"):
        if owner == round.pk:  # a filter on the round would read all of its tasks
            position = -1 / number if kind == Task.Kind.PRACTICE else shuffler.random()
            assignments.append(Assignment(task_id=task, seat=seat, position=position))
    Assignment.objects.bulk_create(assignments)


def _store(round: Round, kind: str, tasks: list[KnownTask]) -> None:
    for number, task in enumerate(tasks, 1):
        expected = " ".join(dict.fromkeys(task.expected))
        round.tasks.create(
            kind=kind,
            number=number,
            sentences=task.sentences,
            prompts=task.prompts,
            concept=task.concept or "",
            expected=expected,
            feedback=task.feedback,
        )


def _practice(rules: Rules) -> list[KnownTask]:
    if rules.practice_tasks or not rules.practice:
        return rules.practice_tasks
    return [KnownTask(**task) for task in rules.answer_form.practice]


def _unchanging_tasks(round: Round) -> list[KnownTask]:
    """The round's own unshifted sentences at every level. Whoever reads them sees that nothing changes."""
    rules = round.rules
    if not rules.attention_checks:
        return []
    real = list(round.tasks.real().order_by("pk").values_list("pk", flat=True))
    chosen = random.Random(rules.seed).sample(real, min(rules.attention_checks, len(real)))
    checks = []
    for task in Task.objects.filter(pk__in=chosen).order_by("pk"):
        sentences = [[rules.shape.unshifted(versions)] * len(versions) for versions in task.sentences]
        checks.append(
            KnownTask.model_validate(
                {
                    "sentences": sentences,
                    "prompts": task.prompts,
                    "concept": task.concept or None,
                    "expected": rules.answer_form.when_nothing_changes,
                }
            )
        )
    return checks
