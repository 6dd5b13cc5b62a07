"""An annotator's next task, and the storing of answers. The pages and the API both call these."""

from dataclasses import asdict, dataclass
from datetime import datetime

from django.utils import timezone

from annotation import queue
from annotation.errors import Conflict, Refused
from annotation.models import Annotator, Answer, Round, Task
from annotation.skipping import apply_stop_rule, lock_direction
from annotation.vocabulary import JUDGEMENT_FIELDS, Judgement

MOST_REVISIONS = 100


class NotYours(Refused):
    def __init__(self) -> None:
        super().__init__("This task is not in your queue. It may have been handed to someone else.")


class AnswerChanged(Conflict):
    def __init__(self, answer: Answer) -> None:
        super().__init__(
            f"You have already given this task another answer. A change must name revision {answer.revision}."
        )
        self.revision = answer.revision


@dataclass(frozen=True)
class Standing:
    """Where an annotator stands. Without a task, `state` is consent, paused, closed, released or done."""

    state: str
    task: queue.QueuedTask | None
    done: int
    total: int
    completion_code: str = ""


def standing_of(annotator: Annotator) -> Standing:
    round = annotator.round
    seated, done, left, task = queue.look_at_queue(annotator)
    crowd = round.study.get("crowd")
    if crowd and seated and not task and not annotator.finished_at:
        annotator.finished_at = timezone.now()
        Annotator.objects.filter(pk=annotator.pk).update(finished_at=annotator.finished_at)
    if annotator.finished_at:  # the code stays theirs, and tasks that reopen go to the next arrival
        return Standing("done", None, done, done, crowd["completion_code"])
    if not seated:
        state = "released"
    elif round.state == Round.State.CLOSED:
        state = "closed"
    elif not task:
        state = "done"
    elif round.state == Round.State.PAUSED:
        state = "paused"
    else:
        state = "consent" if _lacks_consent(annotator) else "open"
    return Standing(state, task if state == "open" else None, done, done + left)


def give_consent(annotator: Annotator) -> None:
    annotator.consented_at = now = timezone.now()
    Annotator.objects.filter(pk=annotator.pk, consented_at=None).update(consented_at=now, active_at=now)


def submit_answer(*, annotator: Annotator, key: str, judgement: Judgement, replaces: int | None = None) -> int:
    """Store an answer or a change, and return its revision. Sending either again changes nothing."""
    if _lacks_consent(annotator):
        raise Conflict("Open your link and give your consent first.")
    if not (key.isascii() and key.isalnum()):
        raise NotYours
    now = timezone.now()
    with queue.writing():
        queue.touch_and_lock(annotator, now)
        place = queue.find_open_place(annotator, key)
        if place is None:
            return _revise(annotator, key, judgement, replaces, now)
        _require_open(place.round_state)
        lock_direction(annotator.round, place.direction)
        seconds = (now - annotator.active_at).total_seconds() if annotator.active_at else None
        queue.fill_place(place, annotator, judgement, seconds, now)
        apply_stop_rule(annotator.round, [place.direction])
    return 1


def _revise(annotator: Annotator, key: str, judgement: Judgement, replaces: int | None, now: datetime) -> int:
    answer = annotator.answers.select_related("task").filter(task__key=key).first()
    if answer is None:
        raise NotYours
    revisions = [Judgement(*(old[field] for field in JUDGEMENT_FIELDS)) for old in answer.history] + [answer.judgement]
    # A late retry finds its own words in the revision that followed the one it names.
    if judgement == answer.judgement or judgement in revisions[replaces or 0 :][:1]:
        return answer.revision
    if answer.task.kind == Task.Kind.PRACTICE:  # it counts for nothing, and the first try has had its feedback
        return answer.revision
    state = Round.objects.filter(seats__annotator=annotator).values_list("state", flat=True).first()
    if state is None or answer.excluded:
        raise NotYours
    _require_open(state)
    if replaces != answer.revision:
        raise AnswerChanged(answer)
    if answer.revision >= MOST_REVISIONS:
        raise Conflict(f"An answer can have at most {MOST_REVISIONS} revisions.")
    lock_direction(annotator.round, answer.task.direction_id)
    history = [*answer.history, {**asdict(answer.judgement), "answered_at": answer.answered_at.isoformat()}]
    Answer.objects.filter(pk=answer.pk).update(**asdict(judgement), answered_at=now, history=history)
    apply_stop_rule(annotator.round, [answer.task.direction_id])
    return answer.revision + 1


def _lacks_consent(annotator: Annotator) -> bool:
    return bool(annotator.round.study["consent"]) and not annotator.consented_at


def _require_open(state: str) -> None:
    if state != Round.State.OPEN:
        raise Conflict(f"The round is {state}, so this answer was not saved.")
