"""How far a round and each of its annotators have come."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from statistics import median

from django.db.models import Count

from annotation.models import Annotator, Answer, Assignment, Round, Seat, Task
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
    checks = answers.filter(task__in=round.tasks.filter(direction=None, kind=Task.Kind.CHECK))
    for person, verdict, expected in checks.values_list("annotator", "verdict", "task__expected"):
        people[person].checks += 1
        people[person].checks_passed += verdict in expected.split()

    votes = defaultdict(list)
    columns = ("annotator", "task__direction", "verdict", "seconds", "excluded")
    for person, direction, verdict, seconds, excluded in answers.exclude(task__direction=None).values_list(*columns):
        progress = people[person]
        progress.verdicts[verdict] += 1
        if seconds is not None:
            progress.times.append(seconds)
        votes[direction].append((person, verdict in INTERPRETABLE, excluded))
    for of_direction in votes.values():
        _count_pairs(of_direction, people)
    return list(people.values())


def _count_pairs(votes: list[tuple[int, bool, bool]], people: dict[int, PersonProgress]) -> None:
    sides = [0, 0]
    own: dict[int, list[int]] = {person: [0, 0] for person, _, _ in votes}
    for person, side, excluded in votes:
        sides[side] += not excluded
        own[person][side] += not excluded
    for person, side, _ in votes:
        people[person].pairs += sum(sides) - sum(own[person])
        people[person].pairs_agreed += sides[side] - own[person][side]
