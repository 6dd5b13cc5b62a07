import pytest
from django.db import IntegrityError, transaction

from analysis.rows import results_of
from annotation.answers.submitting import standing_of
from annotation.errors import Conflict
from annotation.models import Answer
from annotation.panel import seats
from annotation.panel.progress import round_progress
from tests.support.rounds import (
    answer_all,
    answer_next,
    assert_dealing_rules_hold,
    opened_round,
    person,
)
from tests.support.tasks import task_lines

pytestmark = pytest.mark.django_db
BY = {"actor": "test"}


def test_a_leavers_tasks_go_to_the_others_and_their_answers_stay():
    round = opened_round(task_lines(directions=4), annotators=8)
    answer_next(person(round))
    seats.remove(person(round), **BY)
    assert round_progress(round).unseated == 4
    assert seats.share_free_tasks(round, **BY).startswith("Shared 4 tasks")
    assert_dealing_rules_hold(round)
    answer_all(round)
    assert (Answer.objects.count(), person(round).answers.count()) == (40, 1)


def test_tasks_that_nobody_can_take_are_named_and_a_newcomer_finishes_them():
    round = opened_round()
    seats.release(person(round), **BY)
    assert "4 need a newcomer" in seats.share_free_tasks(round, **BY)
    assert standing_of(person(round)).state == "released"
    assert standing_of(seats.add_newcomer(round, name="Nia", **BY)).total == 4
    with pytest.raises(Conflict, match="No tasks are waiting"):
        seats.add_newcomer(round, **BY)
    answer_all(round)
    assert not results_of(round).status["provisional"]


def test_the_database_itself_refuses_a_surplus_answer():
    round = opened_round()
    answer_next(person(round))
    first = Answer.objects.get()
    with pytest.raises(IntegrityError), transaction.atomic():
        Answer.objects.create(assignment=first.assignment, task=first.task, annotator=person(round, 2), verdict="no")
