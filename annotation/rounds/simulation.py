"""A dry run: a copy of a round, filled with answers that no person gave."""

import random
from collections import Counter
from operator import itemgetter

from django.utils import timezone

from annotation.errors import Conflict
from annotation.lib.bulk import TURN_ROWS, batches, insert_rows, rows_in_pages
from annotation.lib.locks import writing_in_turns
from annotation.models import Answer, Assignment, Direction, Round, Task, simulated_name
from annotation.protocol.forms.concept import CHOICES
from annotation.protocol.forms.paper import INTERPRETABLE, VERDICTS
from annotation.protocol.rules import Rules
from annotation.protocol.stopping import is_decided
from annotation.rounds.drafts import drafting
from annotation.rounds.lifecycle import free_name, log, managing
from annotation.rounds.opening import seat_panel

# Each direction gets a hidden verdict by chance, whatever its method, so a dry run can suggest no finding.
VERDICT_WEIGHTS = (2, 2, 5, 1)
ACCURACY = 0.7
SIMULATED_REASONS = ("several_properties", "content_changes")
SIMULATED_TEXT = "simulated reply"
ONLY_FOR_PEOPLE = {"crowd", "practice", "practice_tasks", "attention_checks", "check_tasks"}
ANSWER_FIELDS = ("assignment", "task", "annotator", "verdict", "category", "reason", "choice", "replies")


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
        seat_panel(copy)
        _store_answers(copy, *_invent_answers(copy))
        log(copy, actor, f"Filled this copy of {source.name} with simulated answers.")
    return copy


def _copy_tasks(source: Round, copy: Round) -> None:
    fields = [field.name for field in Direction._meta.concrete_fields if field.name not in ("id", "round")]
    directions = ((copy.pk, *row) for row in rows_in_pages(source.directions.all(), *fields))
    with writing_in_turns() as give_way:
        insert_rows(Direction, ("round", *fields), directions, give_way)

    old_ids = source.directions.order_by("pk").values_list("pk", flat=True)
    new_ids = copy.directions.order_by("pk").values_list("pk", flat=True)
    copy_of = dict(zip(old_ids, new_ids, strict=True))
    fields = ["number", "sentences", "prompts", "concept", "turned", "extras"]
    originals = rows_in_pages(source.tasks.real(), "direction", *fields)
    tasks = ((copy.pk, copy_of[direction], *rest) for direction, *rest in originals)
    with writing_in_turns() as give_way:
        insert_rows(Task, ("round", "direction", *fields), tasks, give_way)


def _invent_answers(copy: Round) -> tuple[list[tuple[object, ...]], dict[str, list[int]]]:
    """Rows of ANSWER_FIELDS, and the assignments by the status that they end with."""
    rules = copy.rules
    categories = rules.category_names
    verdicts = list(VERDICTS)
    chance = random.Random(rules.seed)
    planned = {}
    hidden = {}
    for direction, task_count in copy.directions.order_by("pk").values_list("pk", "task_count"):
        planned[direction] = task_count * rules.answers_per_task
        hidden[direction] = chance.choices(verdicts, VERDICT_WEIGHTS)[0], chance.choice(categories)

    votes: Counter[tuple[int, bool]] = Counter()
    answers: list[tuple[object, ...]] = []
    by_status: dict[str, list[int]] = {Assignment.Status.ANSWERED: [], Assignment.Status.SKIPPED: []}
    assignments = Assignment.objects.filter(seat__round=copy).order_by("position")
    for pk, task, direction, person in assignments.values_list("pk", "task", "task__direction", "seat__annotator"):
        if is_decided(rules.stop, votes[direction, True], votes[direction, False], planned[direction]):
            by_status[Assignment.Status.SKIPPED].append(pk)
            continue
        by_status[Assignment.Status.ANSWERED].append(pk)
        if rules.asks_concept:
            answers.append(
                (pk, task, person, "", "", "", chance.choice(list(CHOICES)), _invent_replies(rules, "", chance))
            )
            continue
        verdict, category = hidden[direction]
        if chance.random() > ACCURACY:
            verdict = chance.choice(verdicts)
            category = chance.choice(categories)
        votes[direction, verdict in INTERPRETABLE] += 1
        reason = chance.choice(SIMULATED_REASONS) if verdict == "partial" else ""
        category = category if verdict in INTERPRETABLE else ""
        answers.append((pk, task, person, verdict, category, reason, "", _invent_replies(rules, verdict, chance)))
    answers.sort(key=itemgetter(0))
    for ids in by_status.values():
        ids.sort()
    return answers, by_status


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


def _store_answers(copy: Round, answers: list[tuple[object, ...]], by_status: dict[str, list[int]]) -> None:
    with writing_in_turns() as give_way:
        for annotator in list(copy.annotators.all()):
            annotator.name = simulated_name(annotator.number)
            annotator.save(update_fields=["name"])
            give_way()
        insert_rows(Answer, ANSWER_FIELDS, answers, give_way)
        for status, ids in by_status.items():
            for batch in batches(ids, TURN_ROWS):
                Assignment.objects.filter(pk__in=batch).update(status=status)
                give_way()
