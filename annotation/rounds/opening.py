"""Opening a round: its tasks are dealt to seats, and its panel is seated."""

import random
from collections import defaultdict
from collections.abc import Callable, Hashable
from operator import itemgetter
from typing import NamedTuple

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


class Place(NamedTuple):
    """An assignment that is not yet stored."""

    task: int
    seat: int
    position: float


def open_round(round: Round, *, actor: str) -> None:
    """A round that has been opened stays as it is."""
    with managing(round):
        if round.opened_at:
            return
        if round.state != Round.State.READY:
            raise Conflict(f"{round.name} is still generating. Wait for it with create_round --wait, or on its page.")
        _clear_interrupted_opening(round)
        _seat_panel(round)
        minutes = expected_effort(round.rules, real_tasks_each(round)).minutes
        with locked(round):
            round.provenance.planned_minutes = minutes
            round.set_provenance(round.provenance)
            round.state = Round.State.OPEN
            round.opened_at = timezone.now()
            round.save(update_fields=["state", "opened_at", "provenance_json"])
            log(round, actor, f"Opened the round with {round.rules.annotators} seats.")


def _seat_panel(round: Round) -> None:
    """None of this shows until the round has its `opened_at`."""
    places = deal_to_new_seats(round, pseudonym)
    with writing_in_turns() as give_way:
        Task.objects.bulk_create(known_tasks(round))
        insert_rows(Assignment, Place._fields, places, give_way)
        for seat in list(round.seats.exclude(annotator=None).select_related("annotator").order_by("pk")):
            queue_known_tasks(round, seat)
            give_way()


def deal_to_new_seats(round: Round, name_of: Callable[[int], str]) -> list[Place]:
    """Stores the seats and, unless they are for a crowd, their holders. The places are in the order of their tasks."""
    rules = round.rules
    queues = deal_round(round)
    if not any(queues):
        raise Conflict(f"{rules.name} has no tasks, since no direction changed enough sentences.")
    shuffler = random.Random(rules.seed)
    places = []
    with writing_in_turns() as give_way:
        for number, queue in enumerate(queues, 1):
            holder = None
            if not rules.crowd:
                holder = Annotator.objects.create(round=round, number=number, name=name_of(number))
            seat = Seat.objects.create(round=round, annotator=holder)
            places += [Place(task, seat.pk, shuffler.random()) for task in queue]
            give_way()
    return sorted(places, key=itemgetter(0))  # the database looks each task up, and is fastest in this order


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
    for model, method, direction, _, task in sorted(Task.objects.of_round(round).values_list(*fields)):
        tasks[model, method, direction].append(task)
    return [Hand(model, method, ids) for (model, method, _), ids in tasks.items()]
