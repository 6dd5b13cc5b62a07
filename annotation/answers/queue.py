"""The statements that every answer runs.

They are written in SQL because the ORM takes several times longer to build each than the database takes to run it.
"""

import json
from datetime import datetime
from typing import Any, NamedTuple

from django.db import connection
from django.db.backends.utils import CursorWrapper

from annotation.links import is_secret_of, key_in
from annotation.models import Annotator, Round, Task
from annotation.protocol.forms.paper import Grid, Judgement


class QueuedTask(NamedTuple):
    key: str
    kind: str
    number: int
    sentences: Grid


class Place(NamedTuple):
    assignment: int
    task: int
    kind: str
    direction: int | None
    round_state: str


def find_annotator(purpose: str, secret: str) -> Annotator | None:
    """Whose valid link or token this is. Their round comes along, with only the fields that answering reads."""
    row = _fetch(
        """SELECT r.id, r.name, r.state, r.study, r.categories,
                  a.id, a.round_id, a.name, a.key, a.secret_version, a.consented_at, a.active_at, a.finished_at
           FROM annotation_annotator a JOIN annotation_round r ON r.id = a.round_id
           WHERE a.key = %s AND NOT a.revoked AND NOT r.simulated""",
        key_in(secret),
    )
    if row is None:
        return None
    round_fields = ("id", "name", "state", "study", "categories")
    fields = ("id", "round_id", "name", "key", "secret_version", "consented_at", "active_at", "finished_at")
    annotator = Annotator.from_db(connection.alias, fields, (*row[5:10], *map(_aware, row[10:])))
    annotator.round = Round.from_db(connection.alias, round_fields, (*row[:3], *map(json.loads, row[3:5])))
    return annotator if is_secret_of(annotator, purpose, secret) else None


def look_at_queue(annotator: Annotator) -> tuple[bool, int, int, QueuedTask | None]:
    """Whether they hold a seat, how many tasks are done and left (practice aside), and the next one."""
    row = _fetch(
        """SELECT s.id, a.tasks_done, a.tasks_left, t.key, t.kind, t.number, t.sentences
           FROM annotation_annotator a
           LEFT JOIN annotation_seat s ON s.annotator_id = a.id
           LEFT JOIN annotation_task t ON t.id = (
             SELECT task_id FROM annotation_assignment WHERE seat_id = s.id AND status = 'waiting'
             ORDER BY position LIMIT 1)
           WHERE a.id = %s""",
        annotator.pk,
    )
    if row is None:  # the round has just been deleted
        return False, 0, 0, None
    seat, done, left, key, kind, number, sentences = row
    if done is None:
        done = _count_done(annotator)
    if left is None:
        left = _count_left(annotator)
    return seat is not None, done, left, QueuedTask(key, kind, number, json.loads(sentences)) if key else None


def touch_and_lock(annotator: Annotator, now: datetime) -> None:
    _run("UPDATE annotation_annotator SET active_at = %s WHERE id = %s", _stored(now), annotator.pk)


def find_open_place(annotator: Annotator, key: str) -> Place | None:
    """A skipped task counts too: it may have been on screen when the stop rule took it."""
    row = _fetch(
        """SELECT p.id, t.id, t.kind, t.direction_id, r.state
           FROM annotation_task t
           JOIN annotation_assignment p ON p.task_id = t.id
           JOIN annotation_round r ON r.id = t.round_id
           WHERE t.key = %s AND p.status <> 'answered'
             AND (SELECT annotator_id FROM annotation_seat WHERE id = p.seat_id) = %s""",
        key,
        annotator.pk,
    )
    return Place(*row) if row else None


def fill_place(place: Place, annotator: Annotator, judgement: Judgement, seconds: float | None, now: datetime) -> None:
    _run("UPDATE annotation_assignment SET status = 'answered' WHERE id = %s", place.assignment)
    _run(
        """INSERT INTO annotation_answer (assignment_id, task_id, annotator_id, verdict, category, custom_category,
                                          reason, comment, seconds, answered_at, excluded, history)
           VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, FALSE, '[]')""",
        *(place.assignment, place.task, annotator.pk, *vars(judgement).values(), seconds, _stored(now)),
    )
    if place.kind != Task.Kind.PRACTICE:
        _advance_counts(annotator)


def _advance_counts(annotator: Annotator) -> None:
    if not _run(
        """UPDATE annotation_annotator SET tasks_done = tasks_done + 1, tasks_left = tasks_left - 1
           WHERE id = %s AND tasks_done IS NOT NULL""",
        annotator.pk,
    ):
        # Under a stop rule, other people's answers change the queue, so its length is never stored.
        left = _count_left(annotator) if annotator.round.study["stop"] == "never" else None
        statement = "UPDATE annotation_annotator SET tasks_done = %s, tasks_left = %s WHERE id = %s"
        _run(statement, _count_done(annotator), left, annotator.pk)


def _count_done(annotator: Annotator) -> int:
    return _fetch(
        """SELECT COUNT(*) FROM annotation_answer w JOIN annotation_task t ON t.id = w.task_id
           WHERE t.kind <> 'practice' AND w.annotator_id = %s""",
        annotator.pk,
    )[0]


def _count_left(annotator: Annotator) -> int:
    return _fetch(
        """SELECT COUNT(*) FROM annotation_assignment
           WHERE seat_id = (SELECT id FROM annotation_seat WHERE annotator_id = %s)
             AND status = 'waiting' AND position >= 0""",
        annotator.pk,
    )[0]


def _cursor() -> CursorWrapper:
    """Django's own sends PostgreSQL each statement as new text, and planning these takes longer than running them."""
    cursor = connection.cursor()
    if connection.vendor == "postgresql":
        from psycopg import Cursor

        cursor.cursor = Cursor(connection.connection)
    return cursor


def _fetch(statement: str, *values: Any) -> Any:
    with _cursor() as cursor:
        cursor.execute(statement, values)
        return cursor.fetchone()


def _run(statement: str, *values: Any) -> int:
    with _cursor() as cursor:
        cursor.execute(statement, values)
        return cursor.rowcount


def _stored(moment: datetime) -> Any:
    return connection.ops.adapt_datetimefield_value(moment)


def _aware(moment: datetime | None) -> datetime | None:
    return moment and moment.replace(tzinfo=connection.timezone)
