"""Known tasks: practice and attention checks. They have no direction, so they can never enter the tables."""

import random

from annotation.models import Answer, Assignment, Round, Seat, Task
from annotation.protocol.forms.labels import label
from annotation.protocol.rules import KnownTask, Rules


def known_tasks(round: Round) -> list[Task]:
    """Not yet stored: the practice in its order, and then the checks."""
    rules = round.rules
    tasks = []
    by_kind = {Task.Kind.PRACTICE: _practice(rules), Task.Kind.CHECK: [*rules.check_tasks, *_automatic_checks(round)]}
    for kind, written in by_kind.items():
        for number, known in enumerate(written, 1):
            task = Task(round=round, kind=kind, number=number, sentences=known.sentences, prompts=known.prompts)
            task.concept = known.concept or ""
            task.expected = " ".join(dict.fromkeys(known.expected))
            task.feedback = known.feedback
            tasks.append(task)
    return tasks


def is_instructed(rules: Rules, number: int, expected: str) -> bool:
    """Whether a stored check is one that says what to choose."""
    return number > len(rules.check_tasks) and expected == rules.answer_form.instructed


def queue_known_tasks(round: Round, seat: Seat) -> None:
    """Give the seat's holder those they have not answered: practice first and in order, and checks spread out."""
    answered = Answer.objects.known().filter(annotator=seat.annotator_id).values("task")
    known = Task.objects.known().exclude(pk__in=answered).order_by("pk")
    assignments = []
    checks = []
    for task, owner, kind, number in known.values_list("pk", "round", "kind", "number"):
        if owner != round.pk:  # a filter on the round would read all of its tasks
            continue
        if kind == Task.Kind.PRACTICE:
            assignments.append(Assignment(task_id=task, seat=seat, position=-1 / number))
        else:
            checks.append(task)
    chance = random.Random(f"{round.rules.seed}/{seat.annotator}")
    chance.shuffle(checks)
    for task, position in zip(checks, _spread(len(checks), seat, chance), strict=True):
        assignments.append(Assignment(task_id=task, seat=seat, position=position))
    Assignment.objects.bulk_create(assignments)


def _spread(count: int, seat: Seat, chance: random.Random) -> list[float]:
    """A position in each equal stretch of the tasks that wait, always just after one of them."""
    if not count:
        return []
    waiting = list(seat.assignments.waiting().order_by("position").values_list("position", flat=True)) or [0]
    following = [*waiting[1:], 1]
    places = [int((stretch + chance.random()) / count * len(waiting)) for stretch in range(count)]
    return [chance.uniform(waiting[place], following[place]) for place in places]


def _practice(rules: Rules) -> list[KnownTask]:
    if rules.practice_tasks or not rules.practice:
        return rules.practice_tasks
    return [KnownTask(**task) for task in rules.answer_form.practice]


def _automatic_checks(round: Round) -> list[KnownTask]:
    """The round's own unshifted sentences at every level. The first, and every other one, says what to choose."""
    rules = round.rules
    if not rules.attention_checks:
        return []
    real = list(round.tasks.real().order_by("pk").values_list("pk", flat=True))
    chosen = random.Random(rules.seed).sample(real, min(rules.attention_checks, len(real)))
    form = rules.answer_form
    checks = []
    for index, task in enumerate(Task.objects.filter(pk__in=chosen).order_by("pk")):
        sentences = [[rules.shape.unshifted(versions)] * len(versions) for versions in task.sentences]
        fields = {"sentences": sentences, "prompts": task.prompts, "concept": task.concept or None}
        expected = form.when_nothing_changes
        if index % 2 == 0:
            expected = [form.instructed]
            order = (
                f"This is an attention check. Please choose {label(form.instructed)} here. The rest of the form "
                "does not matter."
            )
            sentences[0] = [order] * len(rules.levels)
            if task.prompts:
                task.prompts[0] = "Please read this."
        checks.append(KnownTask.model_validate(fields | {"expected": expected}))
    return checks
