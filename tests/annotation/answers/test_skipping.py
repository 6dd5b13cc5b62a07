import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.core.vote import PARTIAL, majority_verdicts
from analysis.formats.plain import as_csv, as_text
from analysis.rows import results_of
from annotation.answers.submitting import standing_of, submit_answer
from annotation.panel import exclusion
from annotation.panel.progress import panel_progress, round_progress
from annotation.protocol.stopping import is_decided
from tests.support.rounds import NO, YES, answer_next, opened_round, person
from tests.support.tasks import task_lines


def is_interpretable(verdicts):
    return majority_verdicts(np.bincount(verdicts, minlength=4)[None])[0][0] <= PARTIAL


@settings(max_examples=400)
@given(st.lists(st.integers(0, 3), min_size=1, max_size=10))
def test_a_settled_direction_has_the_full_rounds_place_in_table_1(verdicts):
    for count in range(1, len(verdicts) + 1):
        positive = sum(verdict <= PARTIAL for verdict in verdicts[:count])
        rest = len(verdicts) - count
        could_change = is_interpretable(verdicts[:count] + [0] * rest) != is_interpretable(
            verdicts[:count] + [2] * rest
        )
        assert is_decided("settled", positive, count - positive, len(verdicts)) != could_change
        assert could_change or is_interpretable(verdicts[:count]) == is_interpretable(verdicts)


def one_direction(stop):
    return opened_round(task_lines(methods=["pca"], directions=1), stop=stop)


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("stop", "votes", "needed"),
    [
        ("never", "YYYYY", 5),
        ("settled", "YYYYY", 3),
        ("settled", "NYNNY", 4),
        ("lead", "NNYYY", 2),
        ("lead", "YNYNY", 5),
    ],
)
def test_a_direction_takes_only_the_answers_that_its_rule_needs(stop, votes, needed):
    round = one_direction(stop)
    asked = [answer_next(person(round, number), YES if vote == "Y" else NO) for number, vote in enumerate(votes, 1)]
    status = results_of(round).status
    assert (sum(map(bool, asked)), status["answers_saved"], status["provisional"]) == (needed, 5 - needed, False)


@pytest.mark.django_db
def test_a_change_or_an_exclusion_reopens_what_is_no_longer_settled():
    round = one_direction("settled")
    keys = [answer_next(person(round, number), YES) for number in (1, 2, 3)]
    assert (standing_of(person(round, 4)).state, standing_of(person(round, 4)).total) == ("done", 0)
    assert "The stop rule 'settled' saved 2 of 5 answers (40%)" in as_text(results_of(round))
    assert as_csv(results_of(round)).splitlines()[1].rstrip(",").endswith(",settled,2")
    submit_answer(annotator=person(round, 1), key=keys[0], judgement=NO, replaces=1)
    assert [found.waiting for found in panel_progress(round)] == [0, 0, 0, 1, 1]
    answer_next(person(round, 4), YES)
    assert round_progress(round).waiting == 0
    exclusion.exclude(person(round, 2), "careless", actor="test")
    assert (round_progress(round).waiting, round_progress(round).unseated) == (2, 1)


@pytest.mark.django_db
def test_an_answer_to_a_task_already_on_screen_is_accepted_and_counts():
    round = one_direction("lead")
    on_screen = standing_of(person(round, 3)).task.key
    answer_next(person(round, 1), YES)
    answer_next(person(round, 2), YES)
    submit_answer(annotator=person(round, 3), key=on_screen, judgement=NO)
    assert (round_progress(round).answered, round_progress(round).waiting) == (3, 2)
