"""An annotator's next task, and the storing of answers. The pages and the API both call these."""

from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from urllib.parse import urlencode

from django.utils import timezone

from annotation.answers import queue
from annotation.answers.skipping import apply_stop_rule, lock_direction, pass_on_the_rest
from annotation.errors import Conflict, Refused
from annotation.lib.locks import writing
from annotation.models import Annotator, Answer, Round, Seat
from annotation.protocol.forms.form import Judgement
from annotation.protocol.rules import Crowd
from annotation.rounds.lifecycle import locked

MOST_REVISIONS = 100
PROLIFIC_COMPLETION = "https://app.prolific.com/submissions/complete?"


class NotYours(Refused):
    def __init__(self) -> None:
        super().__init__("This task is not in your queue. It may have been handed to someone else.")


class OtherBrowser(Refused):
    status = 403

    def __init__(self) -> None:
        super().__init__("Answers can be read and changed only in the browser in which you began.")


class AnswerChanged(Conflict):
    def __init__(self, answer: Answer, *, is_late_retry: bool = False) -> None:
        super().__init__(
            f"You have already given this task another answer. A change must name revision {answer.revision}."
        )
        self.answer = answer
        self.revision = answer.revision
        self.is_late_retry = is_late_retry


@dataclass(frozen=True)
class Standing:
    """Where an annotator stands. Without a task, `state` is consent, paused, closed, released or done."""

    state: str
    task: queue.QueuedTask | None
    done: int
    total: int
    completion_code: str = ""
    completion_url: str = ""
    reason: str = ""  # why they were released: excluded, left or idle
    partial_code: str = ""


def standing_of(annotator: Annotator) -> Standing:
    found = queue.look_at_queue(annotator)
    crowd = annotator.round.rules.crowd
    if crowd and found.is_seated and not found.next_task and not annotator.finished_at:
        found = _finish_unless_reopened(annotator)
    if crowd and annotator.finished_at:  # the code stays theirs
        return Standing("done", None, found.done, found.done, crowd.completion_code, way_back(crowd, annotator))
    state = _state_of(annotator, found)
    return Standing(
        state,
        found.next_task if state == "open" else None,
        found.done,
        found.done + found.left,
        reason=_why_released(annotator) if state == "released" else "",
        partial_code=crowd.partial_code or "" if crowd and state in ("released", "closed") else "",
    )


def way_back(crowd: Crowd, annotator: Annotator) -> str:
    """The address at which a finisher's platform takes their code, where it is known."""
    if not crowd.completion_url and annotator.platform == "Prolific":
        return PROLIFIC_COMPLETION + urlencode({"cc": crowd.completion_code})
    return crowd.completion_url or ""


def _finish_unless_reopened(annotator: Annotator) -> queue.Queue:
    with locked(annotator.round):
        found = queue.look_at_queue(annotator)
        if found.is_seated and not found.next_task:
            annotator.finished_at = finish(Seat.objects.get(annotator=annotator))
    return found


def finish(seat: Seat) -> datetime:
    """Its holder, of a crowd, earns the completion code."""
    now = timezone.now()
    Annotator.objects.filter(seat=seat, finished_at=None).update(finished_at=now)
    pass_on_the_rest(seat)
    return now


def _why_released(annotator: Annotator) -> str:
    person = Annotator.objects.filter(pk=annotator.pk).first()
    crowd = annotator.round.rules.crowd
    if person and person.exclusion:
        return "excluded"
    if not (person and crowd and person.participant) or person.has_left:
        return "left"
    # Someone readmitted after their seat was taken has lost it without being idle.
    idle_from = timezone.now() - timedelta(minutes=crowd.idle_minutes)
    was_working = person.active_at and person.active_at > idle_from and person.answers.real().exists()
    return "left" if was_working else "idle"


def _state_of(annotator: Annotator, found: queue.Queue) -> str:
    if not found.is_seated:
        return "released"
    if annotator.round.state == Round.State.CLOSED:
        return "closed"
    if not found.next_task:
        return "done"
    if annotator.round.state == Round.State.PAUSED:
        return "paused"
    return "consent" if _lacks_consent(annotator) else "open"


def give_consent(annotator: Annotator) -> None:
    now = timezone.now()
    annotator.consented_at = now
    with writing():
        Annotator.objects.filter(pk=annotator.pk, consented_at=None).update(consented_at=now, active_at=now)


def submit_answer(*, annotator: Annotator, key: str, judgement: Judgement, replaces: int | None = None) -> int:
    """Store an answer or a change, and return its revision. Sending either again changes nothing."""
    if _lacks_consent(annotator):
        raise Conflict("Open your link and give your consent first.")
    if not (key.isascii() and key.isalnum()):
        raise NotYours
    now = timezone.now()
    with writing():
        queue.touch_and_lock(annotator, now)
        assignment = queue.find_open_assignment(annotator, key)
        if assignment is None:
            return _revise(annotator, key, judgement, replaces, now)
        _require_open(assignment.round_state)
        lock_direction(annotator.round, assignment.direction)
        queue.store_answer(assignment, annotator, judgement, _seconds_between(annotator.active_at, now), now)
        apply_stop_rule(annotator.round, [assignment.direction])
    return 1


def _revise(annotator: Annotator, key: str, judgement: Judgement, replaces: int | None, now: datetime) -> int:
    answer = annotator.answers.select_related("task").filter(task__key=key).first()
    if answer is None:
        raise NotYours
    if judgement == answer.judgement:
        return answer.revision
    if answer.task.is_practice:  # it counts for nothing, and the first try has had its feedback
        return answer.revision
    if annotator.is_guest:
        raise OtherBrowser
    if _is_late_retry(answer, judgement, replaces or 0):
        raise AnswerChanged(answer, is_late_retry=True)
    state = _state_of_their_round(annotator)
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


def why_fixed(annotator: Annotator, answer: Answer) -> str:
    """Why they cannot change this answer now. Empty if they can."""
    state = _state_of_their_round(annotator)
    if state is None or answer.excluded:
        return "This task is no longer in your queue, so your answer cannot be changed."
    if state != Round.State.OPEN:
        return f"The study is {state}, so your answer cannot be changed."
    return ""


def _state_of_their_round(annotator: Annotator) -> str | None:
    """None if they have no seat."""
    return Round.objects.filter(seats__annotator=annotator).values_list("state", flat=True).first()


def _is_late_retry(answer: Answer, judgement: Judgement, replaces: int) -> bool:
    """Whether it was stored once, as the revision after the one that it names, and has been changed since."""
    if replaces >= len(answer.history):
        return False
    return judgement == Judgement.of(answer.history[replaces])


def _seconds_between(start: datetime | None, end: datetime) -> float | None:
    if start is None or end < start:  # the clock has been set back
        return None
    return (end - start).total_seconds()


def _lacks_consent(annotator: Annotator) -> bool:
    return bool(annotator.round.rules.consent) and not annotator.consented_at


def _require_open(state: str) -> None:
    if state != Round.State.OPEN:
        advice = " Send it again once the organiser has resumed it." if state == Round.State.PAUSED else ""
        raise Conflict(f"The study is {state}, so this answer was not saved.{advice}")
