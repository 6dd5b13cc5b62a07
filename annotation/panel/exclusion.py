"""Setting someone's answers aside, and undoing that.

A transaction moves a few thousand answers, so that nobody waits. Repeating an action that was cut off completes it.
"""

from annotation.answers.skipping import apply_stop_rule
from annotation.errors import Conflict, Refused
from annotation.lib.bulk import BATCH_ROWS, batches
from annotation.lib.names import is_visible
from annotation.lib.phrases import counted
from annotation.models import Annotator, Answer, Answers, Assignment, Round, Seat
from annotation.panel.seats import take_seat, vacate
from annotation.protocol.forms.form import MOST_COMMENT_CHARACTERS
from annotation.rounds.lifecycle import locked, log, managing, require_real

Status = Assignment.Status


def exclude(person: Annotator, reason: str, *, actor: str) -> None:
    """Set their answers aside, and put all their tasks on a free seat."""
    reason = " ".join(reason.split())
    if not is_visible(reason) or len(reason) > MOST_COMMENT_CHARACTERS:
        raise Refused(f"Excluding someone needs a reason, of at most {MOST_COMMENT_CHARACTERS:,} characters.")
    round = person.round
    with managing(round):
        require_real(round)
        person.refresh_from_db(fields=["exclusion"])
        if person.exclusion not in ("", reason):
            raise Conflict(f"{person.name} is already excluded, for another reason: {person.exclusion}")
        with locked(round):
            if not person.exclusion:
                Annotator.objects.filter(pk=person.pk).update(exclusion=reason)
                vacate(person, keep=True)
                count = counted(person.answers.counted().count(), "answer")
                log(round, actor, f"Excluded {person.pseudonym} and their {count}: {reason}")
            remain = set_some_aside(person)
        while remain:
            with locked(round):
                remain = set_some_aside(person)


def readmit(person: Annotator, *, actor: str) -> str:
    """Undo an exclusion. An answer whose task has been answered again stays aside, or there would be a surplus."""
    round = person.round
    with managing(round):
        with locked(round):
            was_excluded = Annotator.objects.filter(pk=person.pk).exclude(exclusion="").update(exclusion="")
        restored = 0
        for batch in batches(list(person.answers.set_aside().values_list("pk", flat=True)), BATCH_ROWS):
            with locked(round):
                restored += _count_again(round, Answer.objects.filter(pk__in=batch))
        with locked(round):
            seat = Seat.objects.filter(kept_for=person, kept_for__has_left=False).first()
            if seat:
                take_seat(seat, person)
            if not (was_excluded or restored or seat):
                return f"{person.name} is not excluded."
            outcome = f"Readmitted {person.pseudonym}: {counted(restored, 'answer counts', 'answers count')} again."
            if replaced := person.answers.set_aside().count():
                stay = counted(replaced, "stays", "stay")
                outcome += f" {stay} aside, since others have taken over those tasks meanwhile."
            log(round, actor, outcome)
        return outcome


def set_some_aside(person: Annotator) -> bool:
    """Returns whether more may remain."""
    rows = list(person.answers.counted().values_list("pk", "assignment", "task__direction")[:BATCH_ROWS])
    if not rows:
        return False
    answers, assignments, directions = zip(*rows, strict=True)
    seat = Seat.objects.filter(kept_for=person).first() or person.round.seats.create()
    Assignment.objects.filter(pk__in=assignments).update(seat=seat, status=Status.WAITING)
    Answer.objects.filter(pk__in=answers).update(excluded=True)
    # Those of readmitted people whom they had replaced.
    _count_again(person.round, Answer.objects.filter(assignment__in=assignments))
    apply_stop_rule(person.round, directions)
    return len(rows) == BATCH_ROWS


def _count_again(round: Round, answers: Answers) -> int:
    """Fill each open assignment with the earliest of these that a person in good standing gave."""
    aside = answers.set_aside().filter(annotator__exclusion="", annotator__superseded=False)
    aside = aside.exclude(assignment__status=Status.ANSWERED)
    if round.rules.crowd:  # whoever has taken over their seat does all of it
        aside = aside.filter(assignment__seat__annotator=None)
    earliest: dict[int, int] = {}
    directions = []
    for assignment, answer, direction in aside.order_by("pk").values_list("assignment", "pk", "task__direction"):
        earliest.setdefault(assignment, answer)
        directions.append(direction)
    Answer.objects.filter(pk__in=earliest.values()).update(excluded=False)
    Assignment.objects.filter(pk__in=earliest).update(status=Status.ANSWERED)
    apply_stop_rule(round, directions)
    return len(earliest)
