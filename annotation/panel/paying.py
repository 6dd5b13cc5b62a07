"""Whom to pay, and how many more people a crowd round needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from django.db.models import Count

from annotation.lib.sheets import csv_chunks
from annotation.models import Assignment, Round
from annotation.panel.crowd import abandoned_seats
from annotation.panel.progress import PersonProgress
from annotation.rounds.effort import real_tasks_each

COLUMNS = (
    "participant",
    "status",
    "answers",
    "checks_passed",
    "minutes",
    "consented_at",
    "code",
    "flags",
    "checks",
    "annotator",
    "instructed_checks_failed",
)


@dataclass(frozen=True)
class Vacancies:
    free: int
    abandoned: int
    short: list[int]  # the number of tasks on each free seat that has fewer than were dealt

    @property
    def to_recruit(self) -> int:
        return self.free + self.abandoned


def vacancies(round: Round) -> Vacancies:
    free = round.seats.free()
    needed = Assignment.objects.real().filter(seat__in=free).exclude(status=Assignment.Status.SKIPPED)
    sizes = sorted((count for _, count in needed.values_list("seat").annotate(Count("pk"))), reverse=True)
    whole = real_tasks_each(round) - 1  # seats are dealt within one task of each other
    return Vacancies(len(sizes), abandoned_seats(round).count(), [size for size in sizes if size < whole])


def ids_to_approve(people: Sequence[PersonProgress]) -> list[str]:
    """Of those who finished and are not excluded, flagged or not."""
    finishers = [person.annotator for person in people if person.status == "done"]
    return [person.platform_id for person in finishers if person.platform_id]


def participant_lines(round: Round, people: Sequence[PersonProgress]) -> Iterator[str]:
    rows = []
    for person in people:
        annotator = person.annotator
        row = {
            "participant": annotator.platform_id or annotator.name,
            "status": person.status,
            "answers": person.done + person.set_aside + person.checks,  # as their own page counts them
            "checks_passed": person.checks_passed,
            "minutes": f"{person.minutes:.1f}",
            "consented_at": annotator.consented_at and annotator.consented_at.isoformat(timespec="seconds"),
            "code": _code_of(round, person),
            "flags": "; ".join(person.flags),
            "checks": person.checks,
            "annotator": annotator.pseudonym,
            "instructed_checks_failed": person.instructed_failed,
        }
        rows.append([row[column] for column in COLUMNS])
    return csv_chunks(COLUMNS, rows)


def _code_of(round: Round, person: PersonProgress) -> str:
    """The one that their page shows."""
    crowd = round.rules.crowd
    if crowd is None:
        return ""
    if person.annotator.finished_at:
        return crowd.completion_code
    is_cut_off = not person.seated or round.state == Round.State.CLOSED
    return crowd.partial_code or "" if is_cut_off else ""
