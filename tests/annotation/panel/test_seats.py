from datetime import timedelta

import pytest
from django.db import IntegrityError, transaction
from django.test import Client
from django.utils import timezone

from analysis.rows import results_of
from annotation.answers.submitting import standing_of, submit_answer
from annotation.errors import Conflict, Refused
from annotation.links import crowd_link
from annotation.models import Answer, Round
from annotation.panel import exclusion, seats
from annotation.panel.crowd import RoundFull, claim_seat
from annotation.panel.progress import panel_progress, round_progress
from annotation.protocol.rules import Wording
from annotation.rounds.drafts import delete_round
from annotation.rounds.lifecycle import edit_wording, move_round
from annotation.rounds.opening import open_round
from annotation.rounds.simulation import simulate
from tests.support.rounds import (
    NO,
    YES,
    answer_all,
    answer_next,
    assert_dealing_rules_hold,
    opened_round,
    person,
    ready_round,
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


def test_exclusion_is_logged_offers_the_tasks_again_and_can_be_undone_without_surplus():
    round = opened_round()
    answer_all(round)
    with pytest.raises(Refused, match="needs a reason"):
        exclusion.exclude(person(round), " ", **BY)
    exclusion.exclude(person(round), "too fast", **BY)
    assert round.events.filter(text="Excluded annotator-01 and their 4 answers: too fast").exists()
    assert (results_of(round).status["answers"], round_progress(round).unseated) == (16, 4)
    answer_next(seats.add_newcomer(round, **BY), YES)
    assert "3 answers count again. 1 stays aside" in exclusion.readmit(person(round), **BY)
    assert (results_of(round).status["answers"], round_progress(round).waiting) == (20, 0)
    assert_dealing_rules_hold(round)


def test_a_readmitted_persons_answers_count_again_when_their_replacement_is_excluded():
    round = opened_round()
    answer_all(round)
    exclusion.exclude(person(round), "too fast", **BY)
    newcomer = seats.add_newcomer(round, **BY)
    answer_all(round, YES)
    exclusion.readmit(person(round), **BY)
    exclusion.exclude(newcomer, "careless", **BY)
    assert (round_progress(round).waiting, person(round).answers.filter(excluded=False).count()) == (0, 4)
    assert_dealing_rules_hold(round)


@pytest.mark.parametrize(("practice", "state"), [(True, "open"), (False, "released")])
def test_a_participant_who_lost_their_seat_gets_another_only_if_they_have_judged_no_direction(practice, state):
    round = opened_round(crowd={"completion_code": "C0DE"}, practice=practice)
    first = claim_seat(round, "p1")
    answer_next(first)
    seats.release(first, **BY)
    assert standing_of(claim_seat(round, "p1")).state == state


def test_the_database_itself_refuses_a_surplus_answer():
    round = opened_round()
    answer_next(person(round))
    first = Answer.objects.get()
    with pytest.raises(IntegrityError), transaction.atomic():
        Answer.objects.create(assignment=first.assignment, task=first.task, annotator=person(round, 2), verdict="no")


def test_each_annotators_figures_are_those_worked_out_by_hand():
    round = opened_round(task_lines(methods=["pca"], directions=1))
    for number, judgement in enumerate([YES, YES, YES, NO], 1):
        answer_next(person(round, number), judgement)
    people = panel_progress(round)
    assert [found.agreement for found in people] == [2 / 3, 2 / 3, 2 / 3, 0, None]
    assert [found.status for found in people] == ["done"] * 4 + ["not started"]


def test_crowd_participants_take_free_seats_then_idle_ones_and_end_with_the_code():
    round = opened_round(annotators=2, crowd={"completion_code": "C0DE", "idle_minutes": 5})

    def arrive(participant):
        return Client().get(crowd_link(round), {"PROLIFIC_PID": participant}, follow=True)

    assert Client().head(crowd_link(round), {"PROLIFIC_PID": "scanner"}).status_code == 200
    assert [arrive(participant).status_code for participant in ("", "{{%PROLIFIC_PID%}}", "a", "b", "a")] == [
        400
    ] * 2 + [200] * 3
    assert "This study is full" in arrive("c").text
    answer_next(person(round, 1))
    round.annotators.filter(name="a").update(active_at=timezone.now() - timedelta(minutes=6))
    assert arrive("c").status_code == 200
    assert "Your part has ended" in arrive("a").text
    assert "C0DE" not in arrive("a").text + arrive("c").text
    answer_all(round)
    assert "C0DE" in arrive("c").text
    assert [found.done for found in panel_progress(round)] == [1, 10, 9]


def test_a_crowd_rounds_seats_keep_moving_and_an_earned_code_is_kept():
    crowd = {"completion_code": "C0DE", "idle_minutes": 5}
    round = opened_round(task_lines(methods=["pca"], directions=1), crowd=crowd, stop="lead", attention_checks=1)
    people = [claim_seat(round, name) for name in "abcde"]
    for who in people[:3]:
        while answer_next(who, YES):
            pass
    round.annotators.update(active_at=timezone.now() - timedelta(hours=1))
    with pytest.raises(RoundFull):  # two seats are idle, with nothing but a check
        claim_seat(round, "f")
    move_round(round, "pause", **BY)
    move_round(round, "resume", **BY)
    changed = people[0].answers.exclude(task__direction=None).get().task.key
    submit_answer(annotator=people[0], key=changed, judgement=NO, replaces=1)
    assert standing_of(claim_seat(round, "f")).total == 2
    with pytest.raises(RoundFull):  # the pause made nobody idle
        claim_seat(round, "g")
    assert standing_of(person(round, 3)).completion_code == "C0DE"
    seats.remove(person(round, 3), **BY)
    assert "c" not in round.annotators.filter(number=3).values_list("name", "participant").get()


def test_undoing_an_exclusion_does_not_bring_back_someone_who_had_left():
    round = opened_round()
    seats.release(person(round), **BY)
    for number in (1, 2):
        exclusion.exclude(person(round, number), "careless", **BY)
        exclusion.readmit(person(round, number), **BY)
    assert [found.seated for found in panel_progress(round)[:2]] == [False, True]


def test_wording_is_fixed_at_opening_and_opening_twice_changes_nothing():
    round = ready_round()
    edit_wording(round, Wording(instruction="Mine", categories=["Tense", "Inserted word"]), **BY)
    assert round.category_names == ["Tense", "insert_word"]
    with pytest.raises(Conflict, match="must be open"):
        move_round(round, "pause", **BY)
    open_round(round, **BY)
    open_round(round, **BY)
    assert round.seats.count() == 5
    with pytest.raises(Conflict, match="fixed"):
        edit_wording(round, Wording(), **BY)


def test_deleting_a_round_with_answers_needs_its_name():
    round = opened_round()
    answer_next(person(round))
    with pytest.raises(Refused, match="Type its name"):
        delete_round(round, typed_name="")
    delete_round(round, typed_name="trial")
    assert not Round.objects.exists()


def test_a_dry_run_fills_a_marked_copy_that_people_cannot_enter(admin):
    source = opened_round(stop="settled", practice=True)
    copy = simulate(source, **BY)
    assert simulate(source, **BY) == copy
    assert not Answer.objects.filter(annotator__round=source).exists()
    status = results_of(copy).status
    assert (status["simulated"], status["provisional"], status["answers"] + status["answers_saved"]) == (
        True,
        False,
        20,
    )
    with pytest.raises(Conflict, match="simulated"):
        move_round(copy, "resume", **BY)
    delete_round(source, typed_name="")
    assert simulate(ready_round(), **BY).name == "trial-simulated-2"
    direction = copy.directions.first().pk
    for page in ("", "panel/", "panel/1/", "instruction/", "report/", "directions/", f"directions/{direction}/"):
        assert "No person gave" in admin.get(f"/rounds/trial-simulated/{page}").text
