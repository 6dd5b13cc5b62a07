"""A dry run: a copy of a round, filled with answers that no person gave."""

import random
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from django.utils import timezone

from annotation.errors import Conflict
from annotation.lib.bulk import copy_rows, insert_rows
from annotation.lib.locks import writing_in_turns
from annotation.models import Answer, Assignment, Round, Task, random_key, simulated_name
from annotation.protocol.forms.concept import CHOICES
from annotation.protocol.forms.paper import INTERPRETABLE, VERDICTS
from annotation.protocol.rules import Rules
from annotation.protocol.stopping import is_decided
from annotation.rounds.drafts import drafting
from annotation.rounds.lifecycle import free_name, log, managing
from annotation.rounds.opening import Place, deal_to_new_seats

# Each direction gets a hidden verdict by chance, whatever its method, so a dry run can suggest no finding.
VERDICT_WEIGHTS = (2, 2, 5, 1)
ACCURACY = 0.7
SIMULATED_REASONS = ("several_properties", "content_changes")
SIMULATED_TEXT = "simulated reply"
ONLY_FOR_PEOPLE = {"crowd", "practice", "practice_tasks", "attention_checks", "check_tasks"}
SAID_FIELDS = ("verdict", "category", "reason", "choice", "replies")
_VERDICTS = list(VERDICTS)


@dataclass(slots=True)
class _Hidden:
    """What most of a direction's answers will say, and its votes so far."""

    verdict: str
    category: str
    planned: int
    positive: int = 0
    negative: int = 0


def simulate(source: Round, *, actor: str) -> Round:
    """The same call again returns the copy that it made, unless the wording has been edited since."""
    with managing(source):
        if source.simulated:
            raise Conflict(f"{source.name} is itself simulated.")
        if source.state == Round.State.GENERATING:
            raise Conflict(f"{source.name} is still generating.")
        for existing in Round.objects.filter(simulated=True, provenance_json__copy_of=source.key):
            if existing.rules.wording == source.rules.wording:
                return existing
        return _make_copy(source, actor)


def _make_copy(source: Round, actor: str) -> Round:
    name = free_name(f"{source.name[:64]}-simulated")
    without_people = Rules(name=name).model_dump(include={"name", *ONLY_FOR_PEOPLE})
    with drafting(
        source.rules.changed(**without_people),
        actor=actor,
        state=Round.State.CLOSED,
        simulated=True,
        folder=source.folder,
        instruction=source.instruction,
        provenance=source.provenance.model_copy(update={"copy_of": source.key, "erased": 0}),
        opened_at=timezone.now(),
    ) as copy:
        _copy_tasks(source, copy)
        places = deal_to_new_seats(copy, simulated_name)
        _store_answers(copy, places, _invent_answers(copy, places))
        log(copy, actor, f"Filled this copy of {source.name} with simulated answers.")
    return copy


def _copy_tasks(source: Round, copy: Round) -> None:
    with writing_in_turns() as give_way:
        copy_rows(source.directions.all(), {"round": lambda _: copy.pk}, give_way)
    old_ids = source.directions.order_by("pk").values_list("pk", flat=True)
    new_ids = copy.directions.order_by("pk").values_list("pk", flat=True)
    copy_of = dict(zip(old_ids, new_ids, strict=True))

    tasks = Task.objects.of_round(source)
    direction_of = {task: copy_of[direction] for task, direction in tasks.values_list("pk", "direction")}
    new = {"round": lambda _: copy.pk, "direction": direction_of.__getitem__, "key": lambda _: random_key()}
    with writing_in_turns() as give_way:
        copy_rows(tasks, new, give_way)


def _invent_answers(copy: Round, places: list[Place]) -> dict[Place, tuple[Any, ...]]:
    """Values of SAID_FIELDS, for each place that the stop rule does not skip."""
    rules = copy.rules
    categories = rules.category_names
    chance = random.Random(rules.seed)
    directions = {}
    for pk, task_count in copy.directions.order_by("pk").values_list("pk", "task_count"):
        [verdict] = chance.choices(_VERDICTS, VERDICT_WEIGHTS)
        directions[pk] = _Hidden(verdict, chance.choice(categories), task_count * rules.answers_per_task)
    hidden_of = {task: directions[pk] for task, pk in Task.objects.of_round(copy).values_list("pk", "direction")}

    answers = {}
    for place in sorted(places, key=attrgetter("position")):
        hidden = hidden_of[place.task]
        if is_decided(rules.stop, hidden.positive, hidden.negative, hidden.planned):
            continue
        if rules.asks_concept:
            said = "", "", "", chance.choice(list(CHOICES))
        else:
            said = *_invent_verdict(hidden, categories, chance), ""
        answers[place] = *said, _invent_replies(rules, said[0], chance)
    return answers


def _invent_verdict(hidden: _Hidden, categories: list[str], chance: random.Random) -> tuple[str, str, str]:
    """With its category and its reason. It is counted among its direction's votes."""
    verdict = hidden.verdict
    category = hidden.category
    if chance.random() > ACCURACY:
        verdict = chance.choice(_VERDICTS)
        category = chance.choice(categories)
    if verdict not in INTERPRETABLE:
        hidden.negative += 1
        return verdict, "", ""
    hidden.positive += 1
    return verdict, category, chance.choice(SIMULATED_REASONS) if verdict == "partial" else ""


def _invent_replies(rules: Rules, verdict: str, chance: random.Random) -> dict[str, int | str]:
    replies: dict[str, int | str] = {}
    for question in rules.questions:
        if question.when and verdict not in question.when:
            continue
        if question.scale:
            replies[question.name] = chance.randint(1, len(question.scale))
        else:
            replies[question.name] = chance.choice(question.choices or [SIMULATED_TEXT])
    return replies


def _store_answers(copy: Round, places: list[Place], answers: dict[Place, tuple[Any, ...]]) -> None:
    answered = Assignment.Status.ANSWERED.value
    skipped = Assignment.Status.SKIPPED.value
    assignments = ((*place, answered if place in answers else skipped) for place in places)
    with writing_in_turns() as give_way:
        insert_rows(Assignment, (*Place._fields, "status"), assignments, give_way)

    ids = sorted(Assignment.objects.filter(seat__round=copy).values_list("pk", flat=True))
    holder_of = dict(copy.seats.values_list("pk", "annotator"))
    rows = []
    for pk, place in zip(ids, places, strict=True):
        if said := answers.get(place):
            rows.append((pk, place.task, holder_of[place.seat], *said))
    with writing_in_turns() as give_way:
        insert_rows(Answer, ("assignment", "task", "annotator", *SAID_FIELDS), rows, give_way)
