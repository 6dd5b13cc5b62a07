"""Who holds which tasks, as people arrive, leave or are excluded."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import Any

from django.db.models import Max, QuerySet

from annotation.answers.skipping import apply_stop_rule, pass_on_the_rest
from annotation.errors import Conflict
from annotation.lib.bulk import BATCH_ROWS, batches, snapshot
from annotation.lib.phrases import counted
from annotation.models import Annotator, Answer, Assignment, Round, Seat, pseudonym
from annotation.panel.anonymity import forget_identity
from annotation.panel.people import find_same_person, rename
from annotation.protocol.dealing import share_out
from annotation.rounds.checks import queue_known_tasks
from annotation.rounds.lifecycle import locked, log, managing, require_real, require_running

Status = Assignment.Status


def remove(person: Annotator, *, actor: str) -> None:
    """Forget who someone was. Their answers stay, under the pseudonym."""
    release(person, actor=actor)
    forget_identity(person, actor=actor)


def release(person: Annotator, *, actor: str) -> None:
    """Take a leaver off their seat. Their answers stay, and the rest of their tasks wait for someone else."""
    with locked(person.round):
        require_real(person.round)
        vacate(person, keep=True)
        if Annotator.objects.filter(pk=person.pk, has_left=False).update(has_left=True):
            log(person.round, actor, f"{person.pseudonym} left the panel.")


def bring_back(person: Annotator, *, actor: str) -> None:
    """Undo `release`. They get their seat again, with the tasks that have not been shared meanwhile."""
    with locked(person.round):
        require_running(person.round)
        person.refresh_from_db(fields=["exclusion", "revoked", "finished_at"])
        if Seat.objects.filter(annotator=person).exists():
            return
        if person.exclusion:
            raise Conflict(f"{person.name} is excluded. Undo the exclusion first.")
        if person.revoked:
            raise Conflict(f"The link of {person.name} is revoked. Issue a new one first.")
        seat = Seat.objects.filter(kept_for=person).first()
        if seat is None:
            raise Conflict(f"Someone else has taken over the seat of {person.name}, so there is none to come back to.")
        take_seat(seat, person)
        log(person.round, actor, f"{person.pseudonym} came back to the panel.")


def free_seats(round: Round) -> QuerySet[Seat]:
    return round.seats.free().order_by("is_spare", "pk")


def add_newcomer(round: Round, *, actor: str, name: str = "", email: str = "") -> Annotator:
    with locked(round):
        require_running(round)
        if person := find_same_person(round, name, email):
            raise Conflict(f"{person.name} is already on the panel. If this is someone else, give a fuller name.")
        seat = free_seats(round).first()
        if seat is None:
            raise Conflict("No tasks are waiting for a newcomer. Mark someone as having left first.")
        person = seat_new_person(seat, round)
        rename(person, name, email)
        log(round, actor, f"{person.pseudonym} took a free seat.")
        return person


def share_free_tasks(round: Round, *, actor: str) -> str:
    """Give the tasks of free seats to people who have not seen their directions, and say what happened."""
    with managing(round):
        require_running(round)
        if round.rules.crowd:
            raise Conflict("A crowd round's free tasks go to the next arrivals, since those who finished have gone.")
        with snapshot():
            needed, skipped = _spare_assignments(round)
            seen, loads = _seen_by_seat(round)
        if not needed:
            raise Conflict("No tasks are waiting to be shared. Mark someone as having left first.")
        # Skipped tasks move too, in case they reopen, but only after those that are needed now.
        spare = needed | skipped
        takers = share_out(list(spare.values()), seen, loads, round.rules.seed)
        _hand_over(round, dict(zip(spare, takers, strict=True)))
        outcome = _describe_sharing(takers[: len(needed)])
        log(round, actor, outcome)
        return outcome


def _spare_assignments(round: Round) -> tuple[dict[int, int], dict[int, int]]:
    """The waiting and the skipped assignments of free seats, each with its direction."""
    spare = Assignment.objects.filter(seat__round=round, seat__annotator=None).order_by("pk")
    waiting = spare.waiting().values_list("pk", "task__direction")
    skipped = spare.filter(status=Status.SKIPPED).values_list("pk", "task__direction")
    return dict(waiting), dict(skipped)


def _seen_by_seat(round: Round) -> tuple[dict[int, set[Hashable]], Counter[int]]:
    """For each seat that can take more: the directions that its holder has had or will have, and how many tasks."""
    seen: dict[int, set[Hashable]] = {}
    loads: Counter[int] = Counter()
    for seat, holder in round.seats.filter(annotator__revoked=False).values_list("pk", "annotator"):
        answered = Answer.objects.filter(annotator=holder)
        queued = Assignment.objects.filter(seat=seat).exclude(status=Status.ANSWERED)
        directions = [
            *answered.values_list("task__direction", flat=True),
            *queued.values_list("task__direction", flat=True),
        ]
        seen[seat] = set(directions)
        loads[seat] = len(directions)
    return seen, loads


def _hand_over(round: Round, takers: dict[int, int | None]) -> None:
    given = defaultdict(list)
    for assignment, taker in takers.items():
        if taker is not None:
            given[taker].append(assignment)
    for taker, assignments in given.items():
        for batch in batches(assignments, BATCH_ROWS):
            with locked(round):
                # A newcomer may have taken their seat since the plan was made.
                still_spare = Assignment.objects.filter(pk__in=batch, seat__annotator=None)
                still_spare.exclude(status=Status.ANSWERED).update(seat=taker)


def _describe_sharing(takers: list[int | None]) -> str:
    stuck = takers.count(None)
    outcome = "Nothing could be shared."
    if stuck < len(takers):
        people = counted(len(set(takers) - {None}), "person", "people")
        outcome = f"Shared {counted(len(takers) - stuck, 'task')} among {people}."
    if stuck:
        need = counted(stuck, "needs", "need")
        outcome += f" {need} a newcomer, since everyone else has already had their directions."
    return outcome


def seat_new_person(seat: Seat, round: Round, **fields: Any) -> Annotator:
    last = round.annotators.aggregate(last=Max("number", default=0))["last"]
    number = max(last, round.provenance.highest_erased) + 1
    person = round.annotators.create(**{"number": number, "name": pseudonym(number), **fields})
    take_seat(seat, person)
    return person


def take_seat(seat: Seat, person: Annotator) -> None:
    round = person.round
    Seat.objects.filter(kept_for=person).update(kept_for=None)
    Annotator.objects.filter(pk=person.pk).update(has_left=False, superseded=False)
    if round.rules.crowd and seat.kept_for_id != person.pk:
        _start_afresh(round, seat)
    seat.annotator = person
    seat.kept_for = None
    seat.save()
    if person.finished_at:
        pass_on_the_rest(seat)
    else:
        queue_known_tasks(round, seat)


def _start_afresh(round: Round, seat: Seat) -> None:
    """Equal pay is for equal work, so a seat's next holder does all of it. Only a finisher's answers stay."""
    unfinished = Answer.objects.counted().filter(assignment__seat=seat, annotator__finished_at=None)
    rows = list(unfinished.values_list("pk", "assignment", "annotator", "task__direction"))
    leavers = [seat.kept_for_id or 0, *{annotator for _, _, annotator, _ in rows}]
    round.annotators.filter(pk__in=leavers, finished_at=None).update(superseded=True)
    for batch in batches(rows, BATCH_ROWS):
        answers, assignments, _, directions = zip(*batch, strict=True)
        Answer.objects.filter(pk__in=answers).update(excluded=True)
        Assignment.objects.filter(pk__in=assignments).update(status=Status.WAITING)
        apply_stop_rule(round, directions)


def vacate(person: Annotator, *, keep: bool = False) -> None:
    """Practice and checks belong to the person, so those not yet answered go with them."""
    if seat := Seat.objects.filter(annotator=person).first():
        seat.assignments.known().waiting().delete()
        seat.annotator = None
        seat.kept_for = person if keep else None
        seat.save()
