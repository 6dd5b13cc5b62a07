import pytest

from annotation.panel.progress import panel_progress
from tests.support.rounds import (
    NO,
    YES,
    answer_next,
    opened_round,
    person,
)
from tests.support.tasks import task_lines

pytestmark = pytest.mark.django_db


def test_each_annotators_figures_are_those_worked_out_by_hand():
    round = opened_round(task_lines(methods=["pca"], directions=1))
    for number, judgement in enumerate([YES, YES, YES, NO], 1):
        answer_next(person(round, number), judgement)
    people = panel_progress(round)
    assert [found.agreement for found in people] == [2 / 3, 2 / 3, 2 / 3, 0, None]
    assert [found.status for found in people] == ["done"] * 4 + ["not started"]
