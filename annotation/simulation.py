"""A dry run: a copy of a round, filled with answers that no person gave."""

import random
from collections import Counter
from itertools import count

from django.db import transaction

from annotation.bulk import insert_rows
from annotation.errors import Conflict
from annotation.models import Answer, Assignment, Direction, Round, Task, simulated_name
from annotation.rounds import add_round, log, open_round
from annotation.rules import Rules
from annotation.stopping import is_decided
from annotation.vocabulary import INTERPRETABLE, REASONS, VERDICTS

# Each direction gets a hidden verdict by chance, whatever its method, so a dry run can suggest no finding.
VERDICT_WEIGHTS = (2, 2, 5, 1)
ACCURACY = 0.7
REASONS_WITHOUT_COMMENT = [reason for reason in REASONS if reason != "other"]


def simulate(source: Round, *, actor: str) -> Round:
    """The same call again returns the copy that it made, unless the wording has been edited since."""
    if source.state == Round.State.GENERATING or source.simulated:
        raise Conflict(f"{source.name} is {'itself simulated' if source.simulated else 'still generating'}.")
    for existing in Round.objects.filter(simulated=True, provenance__copy_of=source.key):
        if (existing.instruction, existing.categories) == (source.instruction, source.categories):
            return existing
    names = (f"{source.name[:64]}-simulated{f'-{number}' * (number > 1)}" for number in count(1))
    name = next(name for name in names if not Round.objects.filter(name=name).exists())
    extras = {"crowd", "practice", "practice_tasks", "attention_checks", "check_tasks"}
    no_extras = Rules(name=name).model_dump(include=extras)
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
    originals = source.directions.order_by("pk")
    fields = [field.name for field in Direction._meta.concrete_fields if field.name not in ("id", "round")]
    insert_rows(Direction, ("round", *fields), ((copy.pk, *row) for row in originals.values_list(*fields)))
    ids = (directions.order_by("pk").values_list("pk", flat=True) for directions in (originals, copy.directions))
    copied = dict(zip(*ids, strict=True))
    tasks = source.tasks.exclude(direction=None).order_by("pk").values_list("direction", "number", "sentences")
    rows = ((copy.pk, copied[direction], number, sentences) for direction, number, sentences in tasks.iterator())
    insert_rows(Task, ("round", "direction", "number", "sentences"), rows)


def _answer_everything(copy: Round) -> None:
    rules, chance = copy.rules, random.Random(copy.rules.seed)
    for annotator in copy.annotators.all():
        annotator.name = simulated_name(annotator.number)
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
        reason = chance.choice(REASONS_WITHOUT_COMMENT) if verdict == "partial" else ""
        answers.append((pk, task, person, verdict, category if verdict in INTERPRETABLE else "", reason))
    insert_rows(Answer, ("assignment", "task", "annotator", "verdict", "category", "reason"), sorted(answers))
    assignments.update(status=Assignment.Status.ANSWERED)
    assignments.filter(answers=None).update(status=Assignment.Status.SKIPPED)
