"""Opening a round: its tasks are dealt to seats, and its panel is seated."""

import random
from collections import defaultdict
from collections.abc import Hashable

from django.utils import timezone

from annotation.errors import Conflict
from annotation.lib.bulk import insert_rows
from annotation.lib.locks import writing_in_turns
from annotation.models import Annotator, Assignment, Round, Seat, Task, pseudonym
from annotation.protocol.dealing import Hand, deal
from annotation.rounds.checks import known_tasks, queue_known_tasks
from annotation.rounds.drafts import purge_rows
from annotation.rounds.effort import expected_effort, real_tasks_each
from annotation.rounds.lifecycle import locked, log, managing


def open_round(round: Round, *, actor: str) -> None:
    """A round that has been opened stays as it is."""
    with managing(round):
        if round.opened_at:
            return
        if round.state != Round.State.READY:
            raise Conflict(f"{round.name} is still generating. Wait for it with create_round --wait, or on its page.")
        _clear_interrupted_opening(round)
        seat_panel(round)
        minutes = expected_effort(round.rules, real_tasks_each(round)).minutes
        with locked(round):
            round.provenance.planned_minutes = minutes
            round.set_provenance(round.provenance)
            round.state = Round.State.OPEN
            round.opened_at = timezone.now()
            round.save(update_fields=["state", "opened_at", "provenance_json"])
            log(round, actor, f"Opened the round with {round.rules.annotators} seats.")


def seat_panel(round: Round) -> None:
    """None of this shows until the round has its `opened_at`."""
    rules = round.rules
    queues = deal_round(round)
    if not any(queues):
        raise Conflict(f"{rules.name} has no tasks, since no direction changed enough sentences.")
    shuffler = random.Random(rules.seed)
    with writing_in_turns() as give_way:
        Task.objects.bulk_create(known_tasks(round))
        seats = []
        for number in range(1, rules.annotators + 1):
            holder = None
            if not rules.crowd:
                holder = Annotator.objects.create(round=round, number=number, name=pseudonym(number))
            seats.append(Seat.objects.create(round=round, annotator=holder))
            give_way()
        rows = ((task, seat.pk, shuffler.random()) for seat, queue in zip(seats, queues, strict=True) for task in queue)
        insert_rows(Assignment, ("task", "seat", "position"), rows, give_way)
        for seat in [] if rules.crowd else seats:
            queue_known_tasks(round, seat)
            give_way()


def _clear_interrupted_opening(round: Round) -> None:
    purge_rows(
        Assignment.objects.filter(seat__round=round),
        round.tasks.known(),
        round.seats.all(),
        round.annotators.all(),
    )


def deal_round(round: Round) -> list[list[int]]:
    """Each seat's real tasks. It is the same whenever it is asked, so decoys can be fitted to it beforehand."""
    rules = round.rules
    return deal(_hands(round), rules.annotators, rules.answers_per_task, rules.seed, _alike(round))


def _alike(round: Round) -> dict[int, Hashable]:
    """On the concept form, the tasks that different methods have on the same prompts."""
    if not round.rules.asks_concept:
        return {}
    rows = round.tasks.real().values_list("pk", "direction__model", "concept", "number")
    return {task: tuple(identity) for task, *identity in rows}


def _hands(round: Round) -> list[Hand]:
    tasks = defaultdict(list)
    fields = ("direction__model", "direction__method", "direction__number", "number", "pk")
    for model, method, direction, _, task in sorted(round.tasks.real().values_list(*fields)):
        tasks[model, method, direction].append(task)
    return [Hand(model, method, ids) for (model, method, _), ids in tasks.items()]
