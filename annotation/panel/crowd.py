"""Participants who arrive from a crowd platform, through a round's one open link."""

import re
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone
from django.utils.crypto import salted_hmac

from annotation.errors import Conflict, Refused
from annotation.models import Annotator, Round, Seat
from annotation.panel.seats import free_seats, seat_new_person, take_seat, vacate, with_work
from annotation.rounds.lifecycle import locked, log

PARTICIPANT_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.@-]{0,99}")


class RoundFull(Conflict):
    pass


def participant_fingerprint(participant: str) -> str:
    return salted_hmac("participant", participant, algorithm="sha256").hexdigest()


def claim_seat(round: Round, participant: str) -> Annotator:
    """A crowd participant's arrival. Someone who comes back is the same person."""
    if not PARTICIPANT_ID.fullmatch(participant):
        raise Refused("The address lacks a valid participant id. Open the study from the platform's own page.")
    fingerprint = participant_fingerprint(participant)
    known = round.annotators.filter(participant=fingerprint)
    if (person := known.first()) and not _needs_seat(person):  # without making the whole panel wait
        return person
    with locked(round):
        if (person := known.first()) and not _needs_seat(person):
            return person
        if round.state != Round.State.OPEN:
            raise Conflict(f"This study is {round.state}, and takes nobody new now.")
        seat = free_seats(round).first() or _free_idle_seat(round)
        if seat is None:
            raise RoundFull("Every place in this study is taken.")
        if person:
            take_seat(seat, person)
        else:
            person = seat_new_person(seat, round, participant, fingerprint)
        Annotator.objects.filter(pk=person.pk).update(active_at=timezone.now())
        return person


def _needs_seat(person: Annotator) -> bool:
    """Someone who has judged a direction gets no second seat, where they might meet it again."""
    ended = person.revoked or person.exclusion or person.finished_at
    return not (ended or hasattr(person, "seat") or person.answers.real().exists())


def _free_idle_seat(round: Round) -> Seat | None:
    """Only when somebody else wants it, so that a slow participant loses nothing until then."""
    assert round.rules.crowd
    since = timezone.now() - timedelta(minutes=round.rules.crowd.idle_minutes)
    idle = round.seats.filter(Q(annotator__active_at__lt=since) | Q(annotator__finished_at__isnull=False))
    seat = with_work(idle.exclude(annotator__participant="")).order_by("annotator__active_at").first()
    if seat is None or seat.annotator is None:
        return None
    log(round, "the site", f"Freed the seat of {seat.annotator.pseudonym}, who was idle or had finished.")
    vacate(seat.annotator)
    return free_seats(round).first()
