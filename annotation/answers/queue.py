"""The statements that every answer runs.

They are written in SQL because the ORM takes several times longer to build each than the database takes to run it.
"""

import json
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from django.db import connection
from django.db.backends.utils import CursorWrapper

from annotation.links import is_secret_of, key_in
from annotation.models import Annotator, Round, Task
from annotation.protocol.forms.concept import turned_over
from annotation.protocol.forms.form import Judgement
from annotation.protocol.rules import Rules
from annotation.protocol.shape import Grid
from annotation.protocol.study import read_stored

Row = dict[str, Any]


class QueuedTask(NamedTuple):
    """All that an annotator may know of a task."""

    key: str
    number: int
    is_practice: bool
    shown: Grid
    prompts: list[str] | None
    concept: str


class Queue(NamedTuple):
    """Its counts leave out practice."""

    is_seated: bool
    done: int
    left: int
    next_task: QueuedTask | None


class OpenAssignment(NamedTuple):
    id: int
    task: int
    kind: str
    direction: int | None
    round_state: str


def find_annotator(purpose: str, secret: str) -> Annotator | None:
    """Whose valid link or token this is. Their round comes along, with only the fields that answering reads."""
    row = _fetch(
        """SELECT r.name AS round_name, r.state, r.study,
                  a.id, a.round_id, a.name, a.participant, a.key,
                  a.secret_version, a.consented_at, a.active_at, a.finished_at
           FROM annotation_annotator a JOIN annotation_round r ON r.id = a.round_id
           WHERE a.key = %(key)s AND NOT a.revoked AND NOT r.simulated""",
        key=key_in(secret),
    )
    if row is None:
        return None
    of_round = {"id": row["round_id"], "name": row.pop("round_name"), "state": row.pop("state")}
    round = Round.from_db(connection.alias, of_round, list(of_round.values()))
    round.rules = _rules_of(row.pop("study"))
    for moment in ("consented_at", "active_at", "finished_at"):
        if row[moment]:
            row[moment] = row[moment].replace(tzinfo=connection.timezone)
    annotator = Annotator.from_db(connection.alias, row, list(row.values()))
    annotator.round = round
    return annotator if is_secret_of(annotator, purpose, secret) else None


def look_at_queue(annotator: Annotator) -> Queue:
    row = _fetch(
        """SELECT s.id AS seat, a.tasks_done, a.tasks_left, t.key, t.kind, t.number, t.sentences, t.prompts,
                  t.concept, t.turned
           FROM annotation_annotator a
           LEFT JOIN annotation_seat s ON s.annotator_id = a.id
           LEFT JOIN annotation_task t ON t.id = (
             SELECT task_id FROM annotation_assignment WHERE seat_id = s.id AND status = 'waiting'
             ORDER BY position LIMIT 1)
           WHERE a.id = %(annotator)s""",
        annotator=annotator.pk,
    )
    if row is None:  # the round has just been deleted
        return Queue(False, 0, 0, None)
    done = _count_done(annotator) if row["tasks_done"] is None else row["tasks_done"]
    left = _count_left(annotator) if row["tasks_left"] is None else row["tasks_left"]
    task = None
    if row["key"]:
        sentences = json.loads(row["sentences"])
        task = QueuedTask(
            key=row["key"],
            number=row["number"],
            is_practice=row["kind"] == Task.Kind.PRACTICE,
            shown=turned_over(sentences) if row["turned"] else sentences,
            concept=row["concept"],
            prompts=json.loads(row["prompts"] or "null"),
        )
    return Queue(row["seat"] is not None, done, left, task)


def touch_and_lock(annotator: Annotator, now: datetime) -> None:
    _run(
        "UPDATE annotation_annotator SET active_at = %(now)s WHERE id = %(annotator)s",
        now=_stored(now),
        annotator=annotator.pk,
    )


def find_open_assignment(annotator: Annotator, key: str) -> OpenAssignment | None:
    """A skipped one counts too: its task may have been on screen when the stop rule took it."""
    row = _fetch(
        """SELECT p.id, t.id AS task, t.kind, t.direction_id AS direction, r.state AS round_state
           FROM annotation_task t
           JOIN annotation_assignment p ON p.task_id = t.id
           JOIN annotation_round r ON r.id = t.round_id
           WHERE t.key = %(key)s AND p.status <> 'answered'
             AND (SELECT annotator_id FROM annotation_seat WHERE id = p.seat_id) = %(annotator)s""",
        key=key,
        annotator=annotator.pk,
    )
    return OpenAssignment(**row) if row else None


def store_answer(
    assignment: OpenAssignment, annotator: Annotator, judgement: Judgement, seconds: float | None, now: datetime
) -> None:
    _run("UPDATE annotation_assignment SET status = 'answered' WHERE id = %(id)s", id=assignment.id)
    _run(
        """INSERT INTO annotation_answer (
             assignment_id, task_id, annotator_id, seconds, answered_at, excluded, history,
             verdict, category, custom_category, reason, comment, choice, replies)
           VALUES (
             %(assignment)s, %(task)s, %(annotator)s, %(seconds)s, %(now)s, FALSE, '[]',
             %(verdict)s, %(category)s, %(custom_category)s, %(reason)s, %(comment)s, %(choice)s, %(replies)s)""",
        assignment=assignment.id,
        task=assignment.task,
        annotator=annotator.pk,
        seconds=seconds,
        now=_stored(now),
        **vars(judgement) | {"replies": json.dumps(judgement.replies)},
    )
    if assignment.kind != Task.Kind.PRACTICE:
        _advance_counts(annotator)


def _advance_counts(annotator: Annotator) -> None:
    had_counts = _run(
        """UPDATE annotation_annotator SET tasks_done = tasks_done + 1, tasks_left = tasks_left - 1
           WHERE id = %(annotator)s AND tasks_done IS NOT NULL""",
        annotator=annotator.pk,
    )
    if had_counts:
        return
    _run(
        "UPDATE annotation_annotator SET tasks_done = %(done)s, tasks_left = %(left)s WHERE id = %(annotator)s",
        done=_count_done(annotator),
        # Under a stop rule, other people's answers change the queue, so its length is never stored.
        left=_count_left(annotator) if annotator.round.rules.stop == "never" else None,
        annotator=annotator.pk,
    )


def _count_done(annotator: Annotator) -> int:
    row = _fetch(
        """SELECT COUNT(*) AS tasks FROM annotation_answer w JOIN annotation_task t ON t.id = w.task_id
           WHERE t.kind <> 'practice' AND w.annotator_id = %(annotator)s""",
        annotator=annotator.pk,
    )
    assert row
    return row["tasks"]


def _count_left(annotator: Annotator) -> int:
    row = _fetch(
        """SELECT COUNT(*) AS tasks FROM annotation_assignment
           WHERE seat_id = (SELECT id FROM annotation_seat WHERE annotator_id = %(annotator)s)
             AND status = 'waiting' AND position >= 0""",
        annotator=annotator.pk,
    )
    assert row
    return row["tasks"]


@lru_cache(maxsize=64)
def _rules_of(stored: str) -> Rules:
    return read_stored(json.loads(stored))


def _cursor() -> CursorWrapper:
    """Django's own sends PostgreSQL each statement as new text, and planning these takes longer than running them."""
    cursor = connection.cursor()
    if connection.vendor == "postgresql":
        from psycopg import Cursor

        cursor.cursor = Cursor(connection.connection)
    return cursor


def _fetch(statement: str, **values: Any) -> Row | None:
    with _cursor() as cursor:
        cursor.execute(statement, values)
        row = cursor.fetchone()
        if row is None:
            return None
        return {column[0]: value for column, value in zip(cursor.description, row, strict=True)}


def _run(statement: str, **values: Any) -> int:
    with _cursor() as cursor:
        cursor.execute(statement, values)
        return cursor.rowcount


def _stored(moment: datetime) -> Any:
    return connection.ops.adapt_datetimefield_value(moment)
