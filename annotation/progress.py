"""How far a round and each of its annotators have come."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from operator import itemgetter
from statistics import median
from typing import Any

from django.db.models import Count

from annotation.models import Annotator, Answer, Assignment, Round, Seat, Task
from annotation.quality import check_task_ids
from annotation.vocabulary import INTERPRETABLE, VERDICTS

Status = Assignment.Status


@dataclass(frozen=True)
class RoundProgress:
    answered: int
    waiting: int
    skipped: int
    unseated: int  # waiting, on seats that nobody holds

    @property
    def needed(self) -> int:
        return self.answered + self.waiting


def round_progress(round: Round) -> RoundProgress:
    return progress_of_rounds([round])[round.pk]


def progress_of_rounds(rounds: Sequence[Round]) -> dict[int, RoundProgress]:
    """Over real tasks only."""
    counts: dict[int, Counter[str]] = {round.pk: Counter() for round in rounds}
    seats = Seat.objects.filter(round__in=rounds)
    places = {seat: (round, holder) for seat, round, holder in seats.values_list("pk", "round", "annotator")}
    everything = Assignment.objects.filter(seat__in=seats)
    known = Assignment.objects.filter(task__in=Task.objects.filter(direction=None))
    # Subtracting the few known tasks is far cheaper than joining every assignment to its task.
    for sign, assignments in ((1, everything), (-1, known)):
        for seat, status, count in assignments.values_list("seat", "status").annotate(Count("pk")):
            if seat in places:
                round, holder = places[seat]
                counts[round][status] += sign * count
                counts[round]["unseated"] += sign * count * (holder is None and status == Status.WAITING)
    return {
        round: RoundProgress(*(count[figure.name] for figure in fields(RoundProgress)))
        for round, count in counts.items()
    }


@dataclass
class PersonProgress:
    annotator: Annotator
    seated: bool
    waiting: int = 0
    verdicts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(VERDICTS, 0))
    times: list[float] = field(default_factory=list)
    checks: int = 0
    checks_passed: int = 0
    pairs: int = 0
    pairs_agreed: int = 0

    @property
    def done(self) -> int:
        return sum(self.verdicts.values()) + self.checks

    @property
    def total(self) -> int:
        return self.done + self.waiting

    @property
    def median_seconds(self) -> float | None:
        return median(self.times) if self.times else None

    @property
    def agreement(self) -> float | None:
        """The share of others' answers on the same directions that fall on the same side."""
        return self.pairs_agreed / self.pairs if self.pairs else None

    @property
    def status(self) -> str:
        if self.annotator.exclusion:
            return "excluded"
        if self.annotator.finished_at:
            return "done"
        if not self.seated:
            return "left"
        if self.annotator.revoked:
            return "link revoked"
        if not self.waiting:
            return "done"
        return "working" if self.done else "not started"


def panel_progress(round: Round) -> list[PersonProgress]:
    holders = dict(round.seats.exclude(annotator=None).values_list("pk", "annotator"))
    seated = set(holders.values())
    people = {person.pk: PersonProgress(person, person.pk in seated) for person in round.annotators.order_by("number")}
    queued = Assignment.objects.filter(seat__round=round, status=Status.WAITING, position__gte=0)
    for seat, count in queued.values_list("seat").annotate(Count("pk")):
        if seat in holders:
            people[holders[seat]].waiting = count

    answers = Answer.objects.filter(annotator__in=list(people))
    checks = Answer.objects.filter(task__in=check_task_ids(round))
    for person, verdict, expected in checks.values_list("annotator", "verdict", "task__expected"):
        if person in people:
            people[person].checks += 1
            people[person].checks_passed += verdict in expected.split()

    columns = ("annotator", "task__direction", "verdict", "seconds")
    real = Answer.objects.filter(task__direction__round=round)
    counted = list(real.filter(excluded=False).values_list(*columns))
    votes = [*counted, *answers.filter(excluded=True).values_list(*columns)]
    for (person, verdict), count in Counter(map(itemgetter(0, 2), votes)).items():
        if person in people:  # unless they have only just arrived
            people[person].verdicts[verdict] = count
    for person, _, _, seconds in votes:
        if seconds is not None and person in people:
            people[person].times.append(seconds)
    if votes:
        _count_pairs(votes, len(counted), people)
    return list(people.values())


def _count_pairs(votes: list[tuple[Any, ...]], counted: int, people: dict[int, PersonProgress]) -> None:
    """Pair each vote with other people's on its direction. Only the first `counted` votes are not excluded."""
    import numpy as np

    def codes(values: Any) -> Any:
        return np.unique(values, return_inverse=True)[1]

    persons, person = np.unique([vote[0] for vote in votes], return_inverse=True)
    direction, side = codes([vote[1] for vote in votes]), np.array([vote[2] in INTERPRETABLE for vote in votes])
    own, counts = codes(direction * len(persons) + person), np.arange(len(votes)) < counted
    pairs = np.bincount(direction, counts)[direction] - np.bincount(own, counts)[own]
    direction, own = 2 * direction + side, 2 * own + side
    agreed = np.bincount(direction, counts)[direction] - np.bincount(own, counts)[own]
    for pk, total, same in zip(persons.tolist(), np.bincount(person, pairs), np.bincount(person, agreed), strict=True):
        if pk in people:
            people[pk].pairs, people[pk].pairs_agreed = int(total), int(same)
