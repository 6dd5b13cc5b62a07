"""A round's life: created, opened, paused, closed and deleted."""

import random
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.db import IntegrityError, connection, transaction
from django.utils import timezone

from annotation.bulk import insert_rows
from annotation.dealing import Hand, deal
from annotation.errors import Conflict, Refused
from annotation.models import Annotator, Answer, Assignment, Round, Seat, Task, pseudonym
from annotation.quality import add_known_tasks, queue_known_tasks
from annotation.rules import Rules, Wording

State = Round.State
DEFAULT_INSTRUCTION = Path(__file__).with_name("instruction.md")
# What each action needs the state to be, and what it makes of it.
MOVES = {
    "pause": ((State.OPEN,), State.PAUSED),
    "resume": ((State.PAUSED, State.CLOSED), State.OPEN),
    "close": ((State.OPEN, State.PAUSED), State.CLOSED),
}


def find_round(name: str) -> Round:
    if name.isprintable() and (found := Round.objects.filter(name=name).first()):
        return found
    names = ", ".join(Round.objects.order_by("-pk").values_list("name", flat=True)[:20])
    raise Refused(f"There is no round named {name!r}. " + (f"The rounds are: {names}." if names else "There are none."))


def add_round(rules: Rules, *, actor: str, **fields: Any) -> Round:
    study = rules.model_dump(mode="json", exclude_none=True)
    fields.setdefault("instruction", rules.instruction or DEFAULT_INSTRUCTION.read_text(encoding="utf-8"))
    fields.setdefault("categories", study["categories"])
    try:
        with transaction.atomic():
            round = Round.objects.create(name=rules.name, study=study, **fields)
    except IntegrityError:
        raise Conflict(f"name: another round is already named {rules.name!r}. Choose a new name.") from None
    log(round, actor, "Created the round.")
    return round


def own_instruction(round: Round) -> str:
    """Empty if the round has the usual one, as in a study file."""
    return "" if round.instruction == DEFAULT_INSTRUCTION.read_text(encoding="utf-8") else round.instruction


def log(round: Round, actor: str, text: str) -> None:
    round.events.create(actor=actor, text=text)


@contextmanager
def locked(round: Round) -> Iterator[None]:
    """A transaction in which `round` is fresh, and nobody else changes it or answers in it.

    Each answer locks only its own annotator, so answers never wait for each other. Change a queue only in here,
    since this is what clears the annotators' stored counts.
    """
    with transaction.atomic():
        try:
            round.refresh_from_db(from_queryset=Round.objects.select_for_update(no_key=True))
        except Round.DoesNotExist:
            raise Conflict(f"The round {round.name!r} has been deleted.") from None
        list(round.annotators.select_for_update(no_key=True).order_by("pk").values_list("pk"))
        round.annotators.exclude(tasks_done=None).update(tasks_done=None, tasks_left=None)
        yield


def edit_wording(round: Round, wording: Wording, *, actor: str) -> None:
    with locked(round):
        if round.opened_at:
            raise Conflict("The instruction and the categories are fixed once a round has opened.")
        round.instruction = wording.instruction or DEFAULT_INSTRUCTION.read_text(encoding="utf-8")
        round.categories = [category.model_dump() for category in wording.categories]
        round.save(update_fields=["instruction", "categories"])
        log(round, actor, "Edited the instruction and the categories.")


def open_round(round: Round, *, actor: str) -> None:
    """Deal the tasks and seat the panel. A round that has been opened stays as it is."""
    with locked(round):
        if round.opened_at:
            return
        if round.state != State.READY:
            raise Conflict(f"{round.name} is still generating. Wait for it with create_round --wait, or on its page.")
        rules = round.rules
        queues = deal(_hands(round), rules.annotators, rules.answers_per_task, rules.seed)
        if not any(queues):
            raise Conflict(f"{round.name} has no tasks, since no direction changed enough sentences.")
        numbers = range(1, rules.annotators + 1)
        people: list[Annotator | None] = [None] * rules.annotators
        if not rules.crowd:
            people = [
                *Annotator.objects.bulk_create(Annotator(round=round, number=n, name=pseudonym(n)) for n in numbers)
            ]
        seats = Seat.objects.bulk_create(Seat(round=round, annotator=person) for person in people)
        shuffler = random.Random(rules.seed)
        places = (
            (task, seat.pk, shuffler.random()) for seat, queue in zip(seats, queues, strict=True) for task in queue
        )
        insert_rows(Assignment, ("task", "seat", "position"), places)
        add_known_tasks(round)
        queue_known_tasks(round, [seat for seat in seats if seat.annotator_id])
        round.state, round.opened_at = State.OPEN, timezone.now()
        round.save(update_fields=["state", "opened_at"])
        log(round, actor, f"Opened the round with {rules.annotators} seats.")


def move_round(round: Round, action: str, *, actor: str) -> None:
    """Pause, resume or close."""
    allowed, target = MOVES[action]
    with locked(round):
        if round.state == target:
            return
        require_real(round)
        if round.state not in allowed:
            raise Conflict(f"{round.name} is {round.state}; to {action} it, it must be {' or '.join(allowed)}.")
        if target == State.OPEN:  # the time that it was shut is nobody's idleness
            round.annotators.exclude(participant="").update(active_at=timezone.now())
        round.state = target
        round.save(update_fields=["state"])
        log(round, actor, f"Set the round to {target}.")


def require_real(round: Round) -> None:
    if round.simulated:
        raise Conflict(f"{round.name} holds simulated answers, so people cannot answer in it.")


def delete_round(round: Round, *, typed_name: str) -> None:
    with locked(round):
        answers = Answer.objects.filter(annotator__round=round)
        if typed_name != round.name and (count := answers.count()):
            raise Refused(f"{round.name} has {count:,} answers, which would be lost. Type its name to delete it.")
        answers.delete()
        # The ORM would load each of these rows first, and hold the lock many times longer.
        with connection.cursor() as cursor:
            seats = "SELECT id FROM annotation_seat WHERE round_id = %s"
            cursor.execute(f"DELETE FROM annotation_assignment WHERE seat_id IN ({seats})", [round.pk])
            for table in ("annotation_task", "annotation_direction"):
                cursor.execute(f"DELETE FROM {table} WHERE round_id = %s", [round.pk])
        round.delete()


def _hands(round: Round) -> list[Hand]:
    tasks = defaultdict(list)
    fields = ("direction__model", "direction__method", "direction__number", "number", "pk")
    for model, method, direction, _, task in sorted(round.tasks.filter(kind=Task.Kind.REAL).values_list(*fields)):
        tasks[model, method, direction].append(task)
    return [Hand(model, method, ids) for (model, method, _), ids in tasks.items()]
