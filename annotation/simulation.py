"""A dry run: a copy of a round, filled with answers that no person gave."""

import random
from collections import Counter
from itertools import count

from django.db import transaction

from annotation.errors import Conflict
from annotation.models import Answer, Assignment, Direction, Round, Task
from annotation.rounds import add_round, log, open_round
from annotation.stopping import is_decided
from annotation.vocabulary import INTERPRETABLE, REASONS, VERDICTS

# Each direction gets a hidden verdict by chance, whatever its method, so a dry run can suggest no finding.
VERDICT_WEIGHTS = (2, 2, 5, 1)
ACCURACY = 0.7


def simulate(source: Round, *, actor: str) -> Round:
    """The same call again returns the copy that it made."""
    if source.state == Round.State.GENERATING or source.simulated:
        raise Conflict(f"{source.name} is {'itself simulated' if source.simulated else 'still generating'}.")
    if existing := Round.objects.filter(simulated=True, provenance__copy_of=source.key).first():
        return existing
    names = (f"{source.name[:64]}-simulated{f'-{number}' * (number > 1)}" for number in count(1))
    name = next(name for name in names if not Round.objects.filter(name=name).exists())
    no_extras: dict[str, object] = {
        "crowd": None,
        "practice": False,
        "practice_tasks": [],
        "attention_checks": 0,
        "check_tasks": [],
    }
    with transaction.atomic():
        copy = add_round(
            source.rules.model_copy(update={"name": name, **no_extras}),
            actor=actor,
            state=Round.State.READY,
            simulated=True,
            folder=source.folder,
            instruction=source.instruction,
            categories=source.categories,
            provenance={**source.provenance, "copy_of": source.key},
        )
        copy.study = {key: value for key, value in source.study.items() if key != "crowd"} | copy.study
        copy.save(update_fields=["study"])
        _copy_tasks(source, copy)
        open_round(copy, actor=actor)
        _answer_everything(copy)
        copy.state = Round.State.CLOSED
        copy.save(update_fields=["state"])
        log(copy, actor, f"Filled this copy of {source.name} with simulated answers.")
    return copy


def _copy_tasks(source: Round, copy: Round) -> None:
    directions = {direction.pk: direction for direction in source.directions.order_by("pk")}
    for direction in directions.values():
        direction.pk, direction.round = None, copy
    Direction.objects.bulk_create(directions.values(), batch_size=2000)
    tasks = source.tasks.exclude(direction=None).order_by("pk").values_list("direction", "number", "sentences")
    Task.objects.bulk_create(
        (
            Task(round=copy, direction=directions[direction], number=number, sentences=sentences)
            for direction, number, sentences in tasks.iterator()
        ),
        batch_size=2000,
    )


def _answer_everything(copy: Round) -> None:
    rules, chance = copy.rules, random.Random(copy.rules.seed)
    for annotator in copy.annotators.all():
        annotator.name = f"simulated-{annotator.number:02}"
        annotator.save(update_fields=["name"])
    planned = {pk: tasks * rules.answers_per_task for pk, tasks in copy.directions.values_list("pk", "task_count")}
    hidden = {
        direction: (chance.choices(list(VERDICTS), VERDICT_WEIGHTS)[0], chance.choice(copy.category_names))
        for direction in sorted(planned)
    }
    votes: Counter[tuple[int, bool]] = Counter()
    answers = []
    assignments = Assignment.objects.filter(seat__round=copy)
    for pk, task, direction, person in assignments.order_by("position").values_list(
        "pk", "task", "task__direction", "seat__annotator"
    ):
        if is_decided(rules.stop, votes[direction, True], votes[direction, False], planned[direction]):
            continue
        verdict, category = hidden[direction]
        if chance.random() > ACCURACY:
            verdict, category = chance.choice(list(VERDICTS)), chance.choice(copy.category_names)
        votes[direction, verdict in INTERPRETABLE] += 1
        answers.append(
            Answer(
                assignment_id=pk,
                task_id=task,
                annotator_id=person,
                verdict=verdict,
                category=category if verdict in INTERPRETABLE else "",
                reason=chance.choice([reason for reason in REASONS if reason != "other"])
                if verdict == "partial"
                else "",
            )
        )
    Answer.objects.bulk_create(answers, batch_size=2000)
    assignments.update(status=Assignment.Status.ANSWERED)
    assignments.filter(answers=None).update(status=Assignment.Status.SKIPPED)
