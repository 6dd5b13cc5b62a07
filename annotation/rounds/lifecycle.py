"""A round's life: created, paused and closed; and the locks under which it changes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import IntegrityError
from django.db.models import QuerySet
from django.utils import timezone

from annotation.errors import Conflict, Refused
from annotation.lib.locks import exclusive, writing
from annotation.models import Round
from annotation.protocol.provenance import Provenance
from annotation.protocol.rules import Rules, Wording

State = Round.State
# What each action needs the state to be, and what it makes of it.
MOVES = {
    "pause": ((State.OPEN,), State.PAUSED),
    "resume": ((State.PAUSED, State.CLOSED), State.OPEN),
    "close": ((State.OPEN, State.PAUSED), State.CLOSED),
}


class NameTaken(Conflict):
    def __init__(self, name: str) -> None:
        super().__init__(f"name: another round is already named {name!r}. Choose a new name.")


def find_round(name: str) -> Round:
    if name.isprintable() and (found := Round.objects.filter(name=name).first()):
        return found
    names = ", ".join(Round.objects.order_by("-pk").values_list("name", flat=True)[:20])
    raise Refused(f"There is no round named {name!r}. " + (f"The rounds are: {names}." if names else "There are none."))


def require_free_name(name: str) -> None:
    if Round.objects.filter(name=name).exists():
        raise NameTaken(name)


def free_name(stem: str) -> str:
    name = stem
    number = 1
    while Round.objects.filter(name=name).exists():
        number += 1
        name = f"{stem}-{number}"
    return name


def add_round(rules: Rules, *, actor: str, provenance: Provenance | None = None, **fields: Any) -> Round:
    round = Round(**{"name": rules.name, "instruction": _instruction_of(rules), **fields})
    round.set_rules(rules)
    round.set_provenance(provenance or Provenance())
    try:
        with writing():
            round.save()
            log(round, actor, "Created the round.")
    except IntegrityError:
        raise NameTaken(rules.name) from None
    return round


def log(round: Round, actor: str, text: str) -> None:
    round.events.create(actor=actor, text=text)


@contextmanager
def locked(round: Round) -> Iterator[None]:
    """A short transaction in which `round` is fresh, and nobody else changes it or answers in it.

    Each answer locks only its own annotator, so answers never wait for each other. Change a queue only in here,
    since this is what clears the annotators' stored counts.
    """
    with writing():
        _refresh(round, Round.objects.select_for_update(no_key=True))
        list(round.annotators.select_for_update(no_key=True).order_by("pk").values_list("pk"))
        round.annotators.exclude(tasks_done=None).update(tasks_done=None, tasks_left=None)
        yield


@contextmanager
def managing(round: Round) -> Iterator[None]:
    """For an action of several transactions. Other such actions on the round wait, and answers do not."""
    with exclusive(round.key):
        _refresh(round, Round.objects.all())
        yield


def edit_wording(round: Round, wording: Wording, *, actor: str) -> None:
    with locked(round):
        if round.opened_at:
            raise Conflict("The instruction and the categories are fixed once a round has opened.")
        provenance = round.provenance
        provenance.first_wording = provenance.first_wording or round.rules.wording
        round.set_provenance(provenance)
        round.set_rules(round.rules.changed(categories=wording.categories))
        typed = wording.instruction.strip()
        if typed != round.instruction.strip():
            is_bundled = typed in ("", round.rules.answer_form.instruction.strip())
            round.set_rules(round.rules.changed(instruction="" if is_bundled else wording.instruction))
            round.instruction = _instruction_of(round.rules)
        round.save(update_fields=["instruction", "study_json", "provenance_json"])
        log(round, actor, "Edited the instruction and the categories.")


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
            round.annotators.exclude(participant="").filter(seat__isnull=False).update(active_at=timezone.now())
        round.state = target
        round.save(update_fields=["state"])
        log(round, actor, f"Set the round to {target}.")


def require_real(round: Round) -> None:
    if round.simulated:
        raise Conflict(f"{round.name} holds simulated answers, so people cannot answer in it.")


def require_running(round: Round) -> None:
    """For whatever asks someone to do work."""
    require_real(round)
    if not round.opened_at:
        raise Conflict(f"{round.name} has no panel yet. Open it first.")
    if round.state == State.CLOSED:
        raise Conflict(f"{round.name} is closed, so nobody could answer. Reopen it first.")


def _refresh(round: Round, among: QuerySet[Round]) -> None:
    try:
        round.refresh_from_db(from_queryset=among)
    except Round.DoesNotExist:
        raise Conflict(f"The round {round.name!r} has been deleted.") from None


def _instruction_of(rules: Rules) -> str:
    return rules.instruction or rules.answer_form.instruction
