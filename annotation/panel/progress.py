"""How far a round and each of its annotators have come."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import median

from django.db.models import Count, Exists, OuterRef, QuerySet

from annotation.lib.bulk import snapshot
from annotation.lib.phrases import counted
from annotation.models import Annotator, Answer, Assignment, Round, Seat, Task
from annotation.panel.mailing import has_been_emailed
from annotation.protocol.forms.concept import outcome_of
from annotation.protocol.forms.form import Question
from annotation.protocol.forms.paper import INTERPRETABLE
from annotation.rounds.checks import is_instructed
from annotation.rounds.effort import least_reading_seconds, minutes_of

Status = Assignment.Status
FEWEST_TO_FLAG = 5


@dataclass
class RoundProgress:
    """Counts of assignments to real tasks."""

    answered: int = 0
    waiting: int = 0
    skipped: int = 0
    unseated: int = 0  # waiting, on seats that nobody holds
    revoked: int = 0  # waiting, for people whose link no longer works

    @property
    def needed(self) -> int:
        return self.answered + self.waiting


def people_at_work(round: Round) -> int:
    """Those who have begun, and still have a task or a check before them."""
    waiting = Assignment.objects.waiting().filter(seat=OuterRef("seat"))
    begun = Answer.objects.filter(annotator=OuterRef("pk"))
    return round.annotators.filter(Exists(waiting), Exists(begun), revoked=False).count()


def round_progress(round: Round) -> RoundProgress:
    return progress_of_rounds([round])[round.pk]


def progress_of_rounds(rounds: Sequence[Round]) -> dict[int, RoundProgress]:
    found = {round.pk: RoundProgress() for round in rounds}
    seats = Seat.objects.filter(round__in=rounds, round__opened_at__isnull=False)
    counts = _real_assignments(seats)
    for seat, round, holder, is_revoked in seats.values_list("pk", "round", "annotator", "annotator__revoked"):
        progress = found[round]
        waiting = counts[seat, Status.WAITING]
        progress.answered += counts[seat, Status.ANSWERED]
        progress.skipped += counts[seat, Status.SKIPPED]
        progress.waiting += waiting
        if holder is None:
            progress.unseated += waiting
        elif is_revoked:
            progress.revoked += waiting
    return found


def _real_assignments(seats: QuerySet[Seat]) -> Counter[tuple[int, str]]:
    """By seat and status. Subtracting the few others is far cheaper than joining every assignment to its task."""
    counts: Counter[tuple[int, str]] = Counter()
    everything = Assignment.objects.filter(seat__in=seats)
    for seat, status, count in everything.values_list("seat", "status").annotate(Count("pk")):
        counts[seat, status] += count
    not_real = Assignment.objects.known()
    for seat, status, count in not_real.values_list("seat", "status").annotate(Count("pk")):
        counts[seat, status] -= count
    return counts


@dataclass
class PersonProgress:
    annotator: Annotator
    seated: bool = False
    waiting: int = 0
    verdicts: dict[str, int] = field(default_factory=dict)  # or choices, of answers that count
    decoys: int = 0  # among those
    decoys_passed: int = 0
    set_aside: int = 0
    practice: int = 0
    checks: int = 0
    checks_passed: int = 0
    checks_waiting: int = 0
    instructed_failed: int = 0  # of the checks that say what to choose
    is_closed: bool = False  # their round
    times: list[float] = field(default_factory=list)
    other_times: list[float] = field(default_factory=list)  # of practice and checks
    reading_seconds: float = 0  # the least in which one of the round's tasks can be read
    mix: Counter[str] = field(default_factory=Counter)  # as `verdicts`, with those set aside
    pairs: int = 0
    pairs_agreed: int = 0

    @property
    def done(self) -> int:
        """Their answers that count."""
        return sum(self.verdicts.values())

    @property
    def total(self) -> int:
        return self.done + self.waiting

    @property
    def emailed(self) -> bool:
        return has_been_emailed(self.annotator)

    @property
    def median_seconds(self) -> float | None:
        return median(self.times) if self.times else None

    @property
    def minutes(self) -> float:
        return minutes_of(self.times + self.other_times)

    @property
    def flags(self) -> list[str]:
        """Signs of carelessness, for an admin to look into. Nothing follows from them by itself."""
        found = []
        if len(self.times) >= FEWEST_TO_FLAG and median(self.times) < self.reading_seconds:
            found.append("faster than reading")
        if len(self.mix) == 1 and self.mix.total() >= FEWEST_TO_FLAG:
            found.append("one answer throughout")
        if failed := self.checks - self.checks_passed:
            kind = f" ({self.instructed_failed} instructed)" if self.annotator.participant else ""
            found.append(f"failed {counted(failed, 'check')}{kind}")
        return found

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
        if self.annotator.has_left:
            return "left"
        if not self.seated:
            return "replaced"
        if self.annotator.revoked:
            return "link revoked"
        if not self.waiting and not self.checks_waiting:
            return "done"
        if not (self.done or self.practice or self.checks):
            return "not started"
        return "cut off" if self.is_closed and self.annotator.participant else "working"


def panel_progress(round: Round) -> list[PersonProgress]:
    if not round.opened_at:
        return []
    with snapshot():
        people = _read_queues(round, round.annotators.all(), round.seats.all())
        _compare_answers(round, people)
    reading_seconds = least_reading_seconds(round)
    for person in people.values():
        person.reading_seconds = reading_seconds
    return list(people.values())


def person_progress(person: Annotator) -> PersonProgress:
    """Without their verdicts' times or agreement, which need the whole round."""
    with snapshot():
        people = _read_queues(
            person.round, Annotator.objects.filter(pk=person.pk), Seat.objects.filter(annotator=person)
        )
        progress = people[person.pk]
        progress.verdicts.update(
            person.answers.counted().values_list(_main_question(person.round).field).annotate(Count("pk"))
        )
        progress.set_aside = person.answers.set_aside().count()
    return progress


def _main_question(round: Round) -> Question:
    return round.rules.answer_form.questions[0]


def _read_queues(round: Round, annotators: QuerySet[Annotator], seats: QuerySet[Seat]) -> dict[int, PersonProgress]:
    """Their queues, practice and checks."""
    main = _main_question(round)
    people = {}
    for annotator in annotators.order_by("number"):
        people[annotator.pk] = PersonProgress(annotator, verdicts={option.value: 0 for option in main.options})
        people[annotator.pk].is_closed = round.state == Round.State.CLOSED
    counts = _real_assignments(seats)
    checks = Assignment.objects.known().waiting().filter(task__kind=Task.Kind.CHECK)
    checks_waiting = Counter(checks.values_list("seat", flat=True))
    for seat, holder in seats.exclude(annotator=None).values_list("pk", "annotator"):
        people[holder].seated = True
        people[holder].waiting = counts[seat, Status.WAITING]
        people[holder].checks_waiting = checks_waiting[seat]

    answers = Answer.objects.known().filter(annotator__in=annotators)
    for person, kind, number, expected, given, history, seconds in answers.values_list(
        "annotator", "task__kind", "task__number", "task__expected", main.field, "history", "seconds"
    ):
        if seconds is not None:
            people[person].other_times.append(seconds)
        if kind == Task.Kind.PRACTICE:
            people[person].practice += 1
        else:
            first = history[0][main.field] if history else given  # it stands, though the check looks as if it changed
            people[person].checks += 1
            people[person].checks_passed += first in expected.split()
            people[person].instructed_failed += first != expected and is_instructed(round.rules, number, expected)
    return people


def _compare_answers(round: Round, people: dict[int, PersonProgress]) -> None:
    """Their verdicts, times and agreement. The last two cover answers that are set aside too, to show why."""
    answers = Answer.objects.of_round(round)
    rows = answers.values_list(
        "task__direction", "annotator", _main_question(round).field, "seconds", "excluded", "task__turned"
    )
    decoys = set(round.directions.filter(decoy=True).values_list("pk", flat=True))
    asks_concept = round.rules.asks_concept
    votes = defaultdict(list)
    for direction, annotator, verdict, seconds, is_aside, is_turned in rows.iterator(5000):
        person = people[annotator]
        is_for = outcome_of(verdict, is_turned) == "right" if asks_concept else verdict in INTERPRETABLE
        person.mix[verdict] += 1
        if is_aside:
            person.set_aside += 1
        else:
            person.verdicts[verdict] += 1
            if direction in decoys:
                person.decoys += 1
                person.decoys_passed += is_for
        if seconds is not None:
            person.times.append(seconds)
        votes[direction].append((annotator, is_for, is_aside))
    for of_direction in votes.values():
        _count_pairs(of_direction, people)


def _count_pairs(votes: Sequence[tuple[int, bool, bool]], people: dict[int, PersonProgress]) -> None:
    """Pair each of one direction's votes with other people's that count."""
    everyone = [0, 0]  # against, and for
    own: dict[int, list[int]] = {}
    for annotator, side, is_aside in votes:
        theirs = own.setdefault(annotator, [0, 0])
        if not is_aside:
            everyone[side] += 1
            theirs[side] += 1
    total = sum(everyone)
    for annotator, side, _ in votes:
        theirs = own[annotator]
        person = people[annotator]
        person.pairs += total - theirs[0] - theirs[1]
        person.pairs_agreed += everyone[side] - theirs[side]
