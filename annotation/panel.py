"""Changes to the panel: people who arrive, leave, lose their link or are excluded."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable
from datetime import timedelta

from django.core.exceptions import ValidationError
from django.core.validators import validate_email
from django.db.models import Exists, Max, OuterRef, QuerySet
from django.utils import timezone

from annotation.dealing import share_out
from annotation.errors import Conflict, Refused
from annotation.models import Annotator, Answer, Assignment, Round, Seat, Task, pseudonym
from annotation.quality import queue_known_tasks
from annotation.rounds import locked, log, require_real
from annotation.skipping import apply_stop_rule
from annotation.vocabulary import MOST_COMMENT_CHARACTERS

Status = Assignment.Status
PARTICIPANT_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,99}")
_ADDRESS = re.compile(r'<?(?<![^\s,;<>"])([^\s,;<>"@]+@[^\s,;<>"]+)>?')


class RoundFull(Conflict):
    pass


def find_person(round: Round, name: str) -> Annotator:
    """By pseudonym, or else by name."""
    people = list(round.annotators.all())
    found = [person for person in people if person.pseudonym == name] or [
        person for person in people if person.name == name
    ]
    if len(found) != 1:
        raise Refused(f"{round.name} has {len(found) or 'no'} annotators named {name!r}. Give a pseudonym instead.")
    return found[0]


def rename(person: Annotator, name: str, email: str = "") -> None:
    name, email = " ".join(name.split()), email.strip()
    if len(name) > 100 or not name.isprintable():
        raise Refused(f"The name {name!r:.40} must be visible text of at most 100 characters.")
    try:
        if email:
            validate_email(email if len(email) <= 254 else "")
    except ValidationError:
        raise Refused(f"{email!r:.60} is not an email address.") from None
    person.name, person.email = name or person.pseudonym, email
    person.save(update_fields=["name", "email"])


def revoke_link(person: Annotator, *, actor: str) -> None:
    with locked(person.round):
        Annotator.objects.filter(pk=person.pk).update(revoked=True)
        log(person.round, actor, f"Revoked the link of {person.pseudonym}.")


def reissue_link(person: Annotator, *, actor: str) -> None:
    """The old link and token stop working, on every device."""
    with locked(person.round):
        person.refresh_from_db(fields=["secret_version"])
        person.revoked, person.secret_version = False, person.secret_version + 1
        person.save(update_fields=["revoked", "secret_version"])
        log(person.round, actor, f"Issued a new link to {person.pseudonym}.")


def reissue_open_link(round: Round, *, actor: str) -> None:
    with locked(round):
        round.secret_version += 1
        round.save(update_fields=["secret_version"])
        log(round, actor, "Issued a new open link.")


def remove(person: Annotator, *, actor: str) -> None:
    """Forget who someone was. Their answers stay, under the pseudonym."""
    with locked(person.round):
        release(person, actor=actor)
        revoke_link(person, actor=actor)
        rename(person, "", "")


def name_panel(round: Round, lines: str) -> int:
    """Give the names and addresses, one person on each line, to the seated people who have neither."""
    people = [
        person
        for person in round.annotators.filter(seat__isnull=False, email="").order_by("number")
        if person.name == person.pseudonym
    ]
    entries = [line for line in lines.splitlines() if line.strip(" ,;\t")]
    if len(entries) > len(people):
        raise Refused(f"There are {len(entries)} lines, and only {len(people)} annotators without a name.")
    with locked(round):
        for person, line in zip(people, entries, strict=False):
            address = _ADDRESS.search(line)
            rename(person, _ADDRESS.sub("", line, 1).strip(' \t,;"'), address[1] if address else "")
    return len(entries)


def release(person: Annotator, *, actor: str) -> None:
    """Take a leaver off their seat. Their answers stay, and the rest of their tasks wait for someone else."""
    with locked(person.round):
        require_real(person.round)
        if _vacate(person):
            log(person.round, actor, f"{person.pseudonym} left the panel.")


def free_seats(round: Round) -> QuerySet[Seat]:
    return _with_work(round.seats.filter(annotator=None)).order_by("pk")


def add_newcomer(round: Round, *, actor: str, name: str = "", email: str = "") -> Annotator:
    with locked(round):
        seat = free_seats(round).first()
        if seat is None:
            raise Conflict("No tasks are waiting for a newcomer. Mark someone as having left first.")
        person = _seat_new_person(seat, round)
        rename(person, name, email)
        log(round, actor, f"{person.pseudonym} took a free seat.")
        return person


def share_free_tasks(round: Round, *, actor: str) -> str:
    """Give the tasks of free seats to people who have not seen their directions, and say what happened."""
    with locked(round):
        pending = Assignment.objects.filter(seat__round=round).exclude(status=Status.ANSWERED)
        spare = list(pending.filter(seat__annotator=None).order_by("pk").values_list("pk", "task__direction"))
        if not spare:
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
        stuck = len(given.pop(None, []))
        for taker, assignments in given.items():
            Assignment.objects.filter(pk__in=assignments).update(seat=taker)
        outcome = f"Shared {len(spare) - stuck} tasks among {len(given)} people."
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
        _vacate(person)
        seat = person.former_seats.filter(annotator=None).first() or round.seats.create(last_holder=person)
        counted = person.answers.filter(excluded=False, task__kind=Task.Kind.REAL)
        directions = list(counted.values_list("task__direction", flat=True))
        Assignment.objects.filter(answers__in=counted).update(seat=seat, status=Status.WAITING)
        counted.update(excluded=True)
        apply_stop_rule(round, directions)
        log(round, actor, f"Excluded {person.pseudonym} and their {len(directions)} answers: {reason}")


def readmit(person: Annotator, *, actor: str) -> str:
    """Undo an exclusion. An answer whose task has been answered again stays aside, or there would be a surplus."""
    round = person.round
    with locked(round):
        if not Annotator.objects.filter(pk=person.pk).exclude(exclusion="").update(exclusion=""):
            raise Conflict(f"{person.name} is not excluded.")
        returning = person.answers.filter(excluded=True).exclude(assignment__status=Status.ANSWERED)
        directions = list(returning.values_list("task__direction", flat=True))
        returning.update(excluded=False)
        Assignment.objects.filter(answers__annotator=person, answers__excluded=False).update(status=Status.ANSWERED)
        apply_stop_rule(round, directions)
        if seat := person.former_seats.filter(annotator=None).first():
            _take(seat, person)
        outcome = f"Readmitted {person.pseudonym}: {len(directions)} answers count again."
        if replaced := person.answers.filter(excluded=True).count():
            outcome += f" {replaced} stay aside, since others have answered those tasks meanwhile."
        log(round, actor, outcome)
        return outcome


def claim_seat(round: Round, participant: str) -> Annotator:
    """A crowd participant's arrival. Someone who comes back is the same person."""
    if not PARTICIPANT_ID.fullmatch(participant):
        raise Refused("The address lacks a valid participant id. Open the study from the platform's own page.")
    with locked(round):
        person = round.annotators.filter(participant=participant).first()
        if person and (person.revoked or person.exclusion or person.answers.exists() or hasattr(person, "seat")):
            return person
        if round.state != Round.State.OPEN:
            raise Conflict(f"This study is {round.state}, and takes nobody new now.")
        seat = free_seats(round).first() or _free_idle_seat(round)
        if seat is None:
            raise RoundFull("Every place in this study is taken.")
        if person:
            _take(seat, person)
        else:
            person = _seat_new_person(seat, round, participant)
        Annotator.objects.filter(pk=person.pk).update(active_at=timezone.now())
        return person


def _free_idle_seat(round: Round) -> Seat | None:
    """Only when somebody else wants it, so that a slow participant loses nothing until then."""
    assert round.rules.crowd
    since = timezone.now() - timedelta(minutes=round.rules.crowd.idle_minutes)
    idle = round.seats.filter(annotator__active_at__lt=since).exclude(annotator__participant="")
    seat = _with_work(idle).order_by("annotator__active_at").first()
    if seat is None or seat.annotator is None:
        return None
    log(round, "the site", f"Freed the seat of {seat.annotator.pseudonym}, who was idle.")
    _vacate(seat.annotator)
    return free_seats(round).first()


def _with_work(seats: QuerySet[Seat]) -> QuerySet[Seat]:
    return seats.filter(Exists(Assignment.objects.filter(seat=OuterRef("pk"), status=Status.WAITING)))


def _seat_new_person(seat: Seat, round: Round, participant: str = "") -> Annotator:
    number = (round.annotators.aggregate(last=Max("number"))["last"] or 0) + 1
    person = round.annotators.create(number=number, name=participant or pseudonym(number), participant=participant)
    _take(seat, person)
    return person


def _take(seat: Seat, person: Annotator) -> None:
    seat.annotator, seat.last_holder = person, None
    seat.save()
    queue_known_tasks(person.round, [seat])


def _vacate(person: Annotator) -> bool:
    """Practice and checks belong to the person, so those not yet answered go with them."""
    Assignment.objects.filter(seat__annotator=person, task__direction=None, status=Status.WAITING).delete()
    return bool(Seat.objects.filter(annotator=person).update(annotator=None, last_holder=person))
