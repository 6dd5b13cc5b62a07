"""Long work on SQLite lets other rounds' answers in between its steps. `benchmarks.waiting` times it."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from annotation.lib.bulk import insert_rows
from annotation.models import Answer, Assignment, Round, Task
from annotation.panel import exclusion, seats
from annotation.panel.progress import round_progress
from annotation.rounds.drafts import delete_round
from annotation.rounds.opening import open_round
from annotation.rounds.simulation import simulate
from tests.support.rounds import answer_all, answer_next, assert_dealing_rules_hold, opened_round, person, ready_round
from tests.support.tasks import task_lines

BY = {"actor": "test"}


@pytest.mark.django_db(transaction=True)
def test_others_answer_in_the_midst_of_long_work_and_see_none_of_it(monkeypatch):
    annotator = person(opened_round(task_lines(directions=200), name="other", annotators=1))
    source = ready_round(task_lines(directions=30))
    seen = set()

    def meanwhile():
        answer_next(annotator)
        seen.add(tuple(Round.objects.order_by("pk").values_list("name", flat=True)))
        connection.close()

    def insert_and_wait(*arguments):
        insert_rows(*arguments)
        with ThreadPoolExecutor(1) as pool:
            answering = pool.submit(meanwhile)
            while not answering.done():
                arguments[-1]()

    monkeypatch.setattr("annotation.rounds.simulation.insert_rows", insert_and_wait)
    simulate(source, **BY)
    assert (annotator.answers.count(), seen) == (2, {("other", "trial")})


@pytest.mark.django_db
def test_a_failed_dry_run_leaves_nothing(monkeypatch):
    source = ready_round()
    monkeypatch.setattr("annotation.rounds.simulation._invent_answers", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        simulate(source, **BY)
    assert (Round._base_manager.count(), Task.objects.count(), Assignment.objects.count()) == (1, 20, 0)


@pytest.mark.django_db
def test_an_opening_that_was_cut_off_shows_nothing_and_starts_afresh(monkeypatch, admin):
    round = ready_round(practice=True)
    monkeypatch.setattr("annotation.rounds.opening.log", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        open_round(round, **BY)
    assert (round.seats.count(), round_progress(round).needed) == (5, 0)
    monkeypatch.undo()
    open_round(round, **BY)
    assert (round.seats.count(), round.tasks.filter(kind="practice").count()) == (5, 3)
    assert_dealing_rules_hold(round)


@pytest.mark.django_db
def test_a_long_queue_is_excluded_readmitted_and_shared_in_several_steps(monkeypatch):
    for module in ("exclusion", "seats"):
        monkeypatch.setattr(f"annotation.panel.{module}.BATCH_ROWS", 2)
    round = opened_round(task_lines(directions=5, tasks=2), annotators=4)
    answer_all(round)
    exclusion.exclude(person(round), "careless", **BY)
    assert round_progress(round).unseated == 5
    assert "5 answers count again" in exclusion.readmit(person(round), **BY)
    exclusion.exclude(person(round), "careless", **BY)
    assert seats.share_free_tasks(round, **BY).startswith("Shared 5 tasks")
    assert_dealing_rules_hold(round)


@pytest.mark.django_db
def test_deleting_a_round_leaves_none_of_its_rows_and_all_of_anothers():
    for name in ("kept", "trial"):
        round = opened_round(name=name, attention_checks=1)
        answer_all(round)
    delete_round(round, typed_name="trial")
    assert (Round._base_manager.get().name, Task.objects.count(), Answer.objects.count()) == ("kept", 21, 25)
