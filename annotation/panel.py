"""Who holds which tasks, as people arrive, leave or are excluded."""

from collections import Counter, defaultdict
from collections.abc import Hashable

from django.db.models import Exists, Max, OuterRef, QuerySet

from annotation.dealing import share_out
from annotation.errors import Conflict, Refused
from annotation.models import Annotator, Answer, Assignment, Round, Seat, Task, pseudonym
from annotation.people import rename, revoke_link
from annotation.quality import queue_known_tasks
from annotation.rounds import locked, log, require_real
from annotation.skipping import apply_stop_rule
from annotation.vocabulary import MOST_COMMENT_CHARACTERS

Status = Assignment.Status


def remove(person: Annotator, *, actor: str) -> None:
    """Forget who someone was. Their answers stay, under the pseudonym."""
    with locked(person.round):
        release(person, actor=actor)
        revoke_link(person, actor=actor)
        rename(person, "", "")


def release(person: Annotator, *, actor: str) -> None:
    """Take a leaver off their seat. Their answers stay, and the rest of their tasks wait for someone else."""
    with locked(person.round):
        require_real(person.round)
        Seat.objects.filter(kept_for=person).update(kept_for=None)
        if vacate(person):
            log(person.round, actor, f"{person.pseudonym} left the panel.")


def free_seats(round: Round) -> QuerySet[Seat]:
    return with_work(round.seats.filter(annotator=None)).order_by("pk")


def add_newcomer(round: Round, *, actor: str, name: str = "", email: str = "") -> Annotator:
    with locked(round):
        seat = free_seats(round).first()
        if seat is None:
            raise Conflict("No tasks are waiting for a newcomer. Mark someone as having left first.")
        person = seat_new_person(seat, round)
        rename(person, name, email)
        log(round, actor, f"{person.pseudonym} took a free seat.")
        return person


def share_free_tasks(round: Round, *, actor: str) -> str:
    """Give the tasks of free seats to people who have not seen their directions, and say what happened."""
    with locked(round):
        if round.rules.crowd:
            raise Conflict("A crowd round's free tasks go to the next arrivals, since those who finished have gone.")
        pending = Assignment.objects.filter(seat__round=round).exclude(status=Status.ANSWERED)
        # Skipped tasks move too, in case they reopen, but only after those that are needed now.
        free = pending.filter(seat__annotator=None).order_by("-status", "pk")
        spare, needed = list(free.values_list("pk", "task__direction")), free.filter(status=Status.WAITING).count()
        if not needed:
            raise Conflict("No tasks are waiting to be shared. Mark someone as having left first.")
        seats = round.seats.filter(annotator__revoked=False)
        seen: dict[int, set[Hashable]] = {seat: set() for seat in seats.values_list("pk", flat=True)}
        loads: Counter[int] = Counter()
        answered = Answer.objects.filter(annotator__seat__in=seats).values_list("annotator__seat", "task__direction")
        for seat, direction in [*answered, *pending.filter(seat__in=seats).values_list("seat", "task__direction")]:
            seen[seat].add(direction)
            loads[seat] += 1
        given = defaultdict(list)
        takers = share_out([direction for _, direction in spare], seen, loads, round.rules.seed)
        for (assignment, _), taker in zip(spare, takers, strict=True):
            given[taker].append(assignment)
        given.pop(None, None)
        stuck = takers[:needed].count(None)
        for taker, assignments in given.items():
            Assignment.objects.filter(pk__in=assignments).update(seat=taker)
        outcome = f"Shared {needed - stuck} tasks among {len(set(takers[:needed]) - {None})} people."
        if stuck == needed:
            outcome = "Nothing could be shared."
        if stuck:
            outcome += f" {stuck} need a newcomer, since everyone else has already had their directions."
        log(round, actor, outcome)
        return outcome


def exclude(person: Annotator, reason: str, *, actor: str) -> None:
    """Set their answers aside, and put all their tasks on a free seat."""
    reason = " ".join(reason.split())
    if not reason or len(reason) > MOST_COMMENT_CHARACTERS or not reason.isprintable():
        raise Refused(f"Excluding someone needs a reason, of at most {MOST_COMMENT_CHARACTERS:,} characters.")
    round = person.round
    with locked(round):
        require_real(round)
        if not Annotator.objects.filter(pk=person.pk, exclusion="").update(exclusion=reason):
            raise Conflict(f"{person.name} is already excluded.")
        seat = vacate(person, kept_for=person) or round.seats.create()
        counted = person.answers.filter(excluded=False, task__kind=Task.Kind.REAL)
        directions = list(counted.values_list("task__direction", flat=True))
        Assignment.objects.filter(answers__in=counted).update(seat=seat, status=Status.WAITING)
        counted.update(excluded=True)
        _count_again(Answer.objects.filter(assignment__seat=seat))  # those of readmitted people whom they had replaced
        apply_stop_rule(round, directions)
        log(round, actor, f"Excluded {person.pseudonym} and their {len(directions)} answers: {reason}")


def readmit(person: Annotator, *, actor: str) -> str:
    """Undo an exclusion. An answer whose task has been answered again stays aside, or there would be a surplus."""
    round = person.round
    with locked(round):
        if not Annotator.objects.filter(pk=person.pk).exclude(exclusion="").update(exclusion=""):
            raise Conflict(f"{person.name} is not excluded.")
        directions = _count_again(person.answers.all())
        apply_stop_rule(round, directions)
        if seat := Seat.objects.filter(kept_for=person).first():
            take_seat(seat, person)
        outcome = f"Readmitted {person.pseudonym}: {len(directions)} answers count again."
        if replaced := person.answers.filter(excluded=True).count():
            outcome += f" {replaced} stay aside, since others have answered those tasks meanwhile."
        log(round, actor, outcome)
        return outcome


def _count_again(answers: QuerySet[Answer]) -> list[int]:
    """Fill each open place with the earliest of these that a person in good standing gave. Returns their directions."""
    aside = answers.filter(excluded=True, annotator__exclusion="").exclude(assignment__status=Status.ANSWERED)
    rows = aside.order_by("-pk").values_list("assignment", "pk", "task__direction")
    earliest = {place: (answer, direction) for place, answer, direction in rows}
    Answer.objects.filter(pk__in=[answer for answer, _ in earliest.values()]).update(excluded=False)
    Assignment.objects.filter(pk__in=earliest).update(status=Status.ANSWERED)
    return [direction for _, direction in earliest.values()]


def with_work(seats: QuerySet[Seat]) -> QuerySet[Seat]:
    real = Assignment.objects.filter(status=Status.WAITING, task__direction__isnull=False)
    return seats.filter(Exists(real.filter(seat=OuterRef("pk"))))


def seat_new_person(seat: Seat, round: Round, name: str = "", participant: str = "") -> Annotator:
    number = (round.annotators.aggregate(last=Max("number"))["last"] or 0) + 1
    person = round.annotators.create(number=number, name=name or pseudonym(number), participant=participant)
    take_seat(seat, person)
    return person


def take_seat(seat: Seat, person: Annotator) -> None:
    seat.annotator, seat.kept_for = person, None
    seat.save()
    queue_known_tasks(person.round, [seat])


def vacate(person: Annotator, kept_for: Annotator | None = None) -> Seat | None:
    """Practice and checks belong to the person, so those not yet answered go with them."""
    if seat := Seat.objects.filter(annotator=person).first():
        seat.assignments.filter(task__direction=None, status=Status.WAITING).delete()
        seat.annotator, seat.kept_for = None, kept_for
        seat.save()
    return seat
