from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from annotation.answers.submitting import standing_of, submit_answer
from annotation.links import crowd_link
from annotation.panel import seats
from annotation.panel.crowd import RoundFull, claim_seat
from annotation.panel.progress import panel_progress
from annotation.rounds.lifecycle import move_round
from tests.support.rounds import (
    NO,
    YES,
    answer_all,
    answer_next,
    opened_round,
    person,
)
from tests.support.tasks import task_lines

pytestmark = pytest.mark.django_db
BY = {"actor": "test"}


@pytest.mark.parametrize(("practice", "state"), [(True, "open"), (False, "released")])
def test_a_participant_who_lost_their_seat_gets_another_only_if_they_have_judged_no_direction(practice, state):
    round = opened_round(crowd={"completion_code": "C0DE"}, practice=practice)
    first = claim_seat(round, "p1")
    answer_next(first)
    seats.release(first, **BY)
    assert standing_of(claim_seat(round, "p1")).state == state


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
