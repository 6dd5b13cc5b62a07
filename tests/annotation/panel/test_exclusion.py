import pytest

from analysis.rows import results_of
from annotation.errors import Refused
from annotation.panel import exclusion, seats
from annotation.panel.progress import panel_progress, round_progress
from tests.support.rounds import (
    YES,
    answer_all,
    answer_next,
    assert_dealing_rules_hold,
    opened_round,
    person,
)

pytestmark = pytest.mark.django_db
BY = {"actor": "test"}


@pytest.fixture
def with_an_exclusion():
    round = opened_round()
    answer_all(round)
    exclusion.exclude(person(round), "too fast", **BY)
    return round


def test_an_exclusion_needs_a_reason():
    with pytest.raises(Refused, match="needs a reason"):
        exclusion.exclude(person(opened_round()), " ", **BY)


def test_an_exclusion_is_logged(with_an_exclusion):
    assert with_an_exclusion.events.filter(text="Excluded annotator-01 and their 4 answers: too fast").exists()


def test_an_exclusion_offers_the_tasks_again(with_an_exclusion):
    assert (results_of(with_an_exclusion).status["answers"], round_progress(with_an_exclusion).unseated) == (16, 4)


def test_undoing_an_exclusion_leaves_no_surplus(with_an_exclusion):
    round = with_an_exclusion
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


def test_undoing_an_exclusion_does_not_bring_back_someone_who_had_left():
    round = opened_round()
    seats.release(person(round), **BY)
    for number in (1, 2):
        exclusion.exclude(person(round, number), "careless", **BY)
        exclusion.readmit(person(round, number), **BY)
    assert [found.seated for found in panel_progress(round)[:2]] == [False, True]
