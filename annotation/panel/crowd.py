"""Participants who arrive from a crowd platform, through a round's one open link."""

import re
from datetime import timedelta

from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone
from django.utils.crypto import salted_hmac

from annotation.answers.submitting import finish
from annotation.errors import Conflict, Refused
from annotation.lib.locks import writing
from annotation.models import Annotator, Answer, Round, Seat
from annotation.panel.seats import free_seats, seat_new_person, take_seat, vacate
from annotation.rounds.lifecycle import locked, log

PARTICIPANT_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,99}")
# A platform refills a returned place at once, so a seat cannot wait long for someone who has not begun.
ABSENT = timedelta(minutes=5)


class NoSeat(Conflict):
    def __init__(self, state: str) -> None:
        self.state = "full" if state == Round.State.OPEN else state
        super().__init__(f"This study is {self.state}.")


def participant_fingerprint(participant: str) -> str:
    return salted_hmac("participant", participant, algorithm="sha256").hexdigest()


def find_participant(round: Round, participant: str) -> Annotator | None:
    if not PARTICIPANT_ID.fullmatch(participant):
        raise Refused("The address lacks a valid participant id. Open the study from the platform's own page.")
    return round.annotators.filter(participant=participant_fingerprint(participant)).first()


def require_room(round: Round) -> None:
    """Without storing anything, so that nobody is asked to consent to a study that has no seat for them."""
    if round.state != Round.State.OPEN or not (round.seats.free().exists() or abandoned_seats(round).exists()):
        raise NoSeat(round.state)


def claim_seat(round: Round, participant: str, *, platform: str = "", consented: bool = False) -> Annotator:
    """Someone who comes back is the same person."""
    if (person := find_participant(round, participant)) and not _needs_seat(person):
        return person  # without making the whole panel wait
    require_room(round)
    with locked(round):
        if (person := find_participant(round, participant)) and not _needs_seat(person):
            return person
        seat = _next_seat(round)
        now = timezone.now()
        if person:
            take_seat(seat, person)
            Annotator.objects.filter(pk=person.pk).update(active_at=now)
            return person
        identity = {"name": participant, "participant": participant_fingerprint(participant), "platform": platform}
        return seat_new_person(seat, round, **identity, active_at=now, consented_at=now if consented else None)


def seat_again(person: Annotator) -> bool:
    """For someone who was absent, and has come back to their tab. Returns whether they now have a seat."""
    person = Annotator.objects.select_related("round").get(pk=person.pk)
    if person.has_left or not person.participant or not _needs_seat(person):
        return False
    try:
        require_room(person.round)
        with locked(person.round):
            if not Seat.objects.filter(annotator=person).exists():
                take_seat(_next_seat(person.round), person)
                Annotator.objects.filter(pk=person.pk).update(active_at=timezone.now())
    except NoSeat:
        return False
    return True


def finish_without_checks(round: Round) -> None:
    """When it closes, whoever has nothing but checks left has done the work, and has earned the completion code."""
    with locked(round):
        seats = round.seats.filter(annotator__participant__gt="", annotator__finished_at=None)
        for seat in seats.filter(annotator__revoked=False).exclude(pk__in=round.seats.with_work()):
            if seat.annotator and seat.annotator.answers.real().exists():
                seat.assignments.known().waiting().delete()
                finish(seat)
                log(round, "the site", f"{seat.annotator.pseudonym} had only checks left, and counts as finished.")


def note_presence(person: Annotator) -> None:
    with writing():
        Annotator.objects.filter(pk=person.pk).update(seen_at=timezone.now())


def abandoned_seats(round: Round) -> QuerySet[Seat]:
    """Those that the next arrival may take if none is free, the least work lost first."""
    assert round.rules.crowd
    now = timezone.now()
    is_idle = Q(annotator__active_at__lt=now - timedelta(minutes=round.rules.crowd.idle_minutes))
    is_absent = Q(has_begun=False, annotator__active_at__lt=now - ABSENT) & ~Q(annotator__seen_at__gte=now - ABSENT)
    seats = round.seats.filter(annotator__participant__gt="", annotator__finished_at=None).with_work()
    seats = seats.annotate(has_begun=Exists(Answer.objects.filter(annotator=OuterRef("annotator"))))
    return seats.filter(is_idle | is_absent).order_by("has_begun", "annotator__active_at")


def _next_seat(round: Round) -> Seat:
    """An abandoned one only when somebody else wants it, so that a slow participant loses nothing until then."""
    if round.state == Round.State.OPEN:
        if seat := free_seats(round).first():
            return seat
        if (seat := abandoned_seats(round).first()) and seat.annotator:
            log(round, "the site", f"Gave the seat of {seat.annotator.pseudonym}, who was idle, to the next arrival.")
            vacate(seat.annotator)
            return Seat.objects.get(pk=seat.pk)
    raise NoSeat(round.state)


def _needs_seat(person: Annotator) -> bool:
    """Someone who has judged a direction gets no second seat, where they might meet it again."""
    ended = person.revoked or person.exclusion or person.finished_at
    return not (ended or hasattr(person, "seat") or person.answers.real().exists())
