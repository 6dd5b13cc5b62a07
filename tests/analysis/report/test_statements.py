"""What the report and the methods say, in each state that a round can be in."""

import json

import pytest

from analysis.rows import results_of
from annotation.models import Round
from annotation.panel import exclusion, seats
from annotation.protocol.forms.form import Judgement
from annotation.protocol.rules import Wording
from annotation.rounds.lifecycle import edit_wording, move_round
from tests.support.rounds import (
    NO,
    PARTIAL,
    YES,
    answer_all,
    answer_by,
    answer_next,
    exported,
    exported_rows,
    generated_round,
    opened_round,
    person,
    ready_round,
    words_of,
)
from tests.support.tasks import task_lines

pytestmark = pytest.mark.django_db
BY = {"actor": "test"}
LEAD = "PCA leads Random, by more than chance"


def pca_wins(direction, number):
    return YES if direction.method == "pca" else NO


def everything_said(round, admin):
    page = words_of(admin.get(f"/rounds/{round.name}/report/"))
    return " ".join([page, *(exported(round, name) for name in ("methods.md", "tables.md", "tables.tex"))])


def test_no_conclusion_is_drawn_until_the_round_is_complete_or_closed(admin):
    round = opened_round(task_lines(directions=8))
    answer_by(round, pca_wins, people=[1, 2])
    said = everything_said(round, admin)
    assert (LEAD in said, "no conclusion is drawn" in said, "by 48 answers in all" in said) == (False, True, True)

    move_round(round, "close", **BY)
    said = everything_said(round, admin)
    assert (LEAD in said, "Provisional" in said) == (True, False)
    assert "when the round was closed: 16 directions, by 48 answers in all" in said

    move_round(round, "resume", **BY)
    answer_by(round, pca_wins)
    said = everything_said(round, admin)
    assert (LEAD in said, "Provisional" in said, "Incomplete" in said) == (True, False, False)


def test_settled_promises_the_full_rounds_table_only_at_the_end(admin):
    round = opened_round(stop="settled")
    assert "saved no answers so far" in everything_said(round, admin)
    answer_by(round, lambda direction, number: YES if number < 3 or direction.method == "pca" else NO, people=[1, 2, 3])
    assert "is that of a full round" not in everything_said(round, admin)
    answer_all(round, YES)
    assert "is that of a full round" in everything_said(round, admin)


def test_lead_does_not_play_down_what_it_costs_the_yes_alone_reading(admin):
    round = opened_round(stop="lead")
    answer_all(round, YES)
    said = everything_said(round, admin)
    assert ("a little" in said, "can be far from a full round's" in said) == (False, True)


def test_directions_without_effect_enter_in_step_with_the_others(admin):
    no_effect = [{"model": "zebra", "method": "pca", "direction": n, "no_effect": True} for n in (5, 6)]
    round = opened_round([*task_lines(methods=["pca"], directions=4, tasks=1), *no_effect], annotators=4)
    cells = [results_of(round).table1[["count", "directions"]].values.tolist()]
    for number in (1, 2, 3, 4):
        answer_next(person(round, number), YES)
        cells.append(results_of(round).table1[["count", "directions"]].values.tolist())
        if number == 2:
            assert "that makes 1 of them" in everything_said(round, admin)
            assert "1 direction" in words_of(admin.get("/rounds/trial/directions/?verdict=no_effect&counted=yes"))
    assert cells == [[[0, 0]], [[1, 2]], [[2, 3]], [[3, 5]], [[4, 6]]]


def test_one_vote_of_five_is_not_shown_as_a_verdict(admin):
    round = opened_round()
    answer_next(person(round), YES)
    assert "Yes so far, with 1 of its 5 answers in" in words_of(admin.get("/rounds/trial/directions/"))
    said = everything_said(round, admin)
    assert "1 answer by 1 annotator, on 1 of 4 directions" in said
    assert "So far, 1 annotator, blind to model, method and direction, gave 1 answer that counts, on 1 of 4" in said


def test_the_methods_count_the_directions_that_got_no_tasks():
    methods = exported(generated_round(magnitude={"pca": 20, "random": 0.0001}), "methods.md")
    assert "Of the 4 directions, 2 got 5 tasks of five surviving sentences, and 2 got none." in methods


def test_an_imported_round_does_not_claim_to_have_followed_the_paper():
    methods = exported(ready_round(task_lines(methods=["mine"], tasks=3)), "methods.md")
    assert ("followed" in methods, "Fisher" in methods, "Each direction got 3 tasks." in methods) == (
        False,
        False,
        True,
    )


def test_a_direction_with_tied_categories_is_among_the_best_judged(admin):
    round = opened_round(task_lines(directions=1, tasks=2), annotators=2)
    answer_by(round, lambda _, number: Judgement("yes", ["insert_word", "basic_properties"][number - 1]))
    said = everything_said(round, admin)
    assert (said.count("2 Yes and 0 Partially"), "No direction" in said) == (2, False)


@pytest.mark.parametrize(
    ("tasks", "answers_per_task", "different_tasks", "same_task"),
    [(5, 1, True, False), (1, 3, False, False), (2, 2, True, True)],
)
def test_agreement_says_whether_people_read_the_same_text(admin, tasks, answers_per_task, different_tasks, same_task):
    round = opened_round(task_lines(tasks=tasks), answers_per_task=answers_per_task)
    answer_all(round)
    said = everything_said(round, admin)
    assert ("to different tasks" in said, "Agreement on the same task" in said) == (different_tasks, same_task)
    assert ("read the same text" in said) == (answers_per_task > 1)


def test_agreement_on_the_same_task_is_that_worked_out_by_hand():
    round = opened_round(task_lines(methods=["pca"], directions=1, tasks=2), annotators=4, answers_per_task=2)
    for found in round.annotators.select_related("round"):
        answer_next(found, YES if found.seat.assignments.get().task.number == 1 else NO)
    tables = json.loads(exported(round, "tables.json"))
    assert (tables["agreement"]["raw"], tables["agreement_same_task"]["raw"]) == (pytest.approx(1 / 3), 1)


@pytest.mark.parametrize(("reading", "counted"), [("yes_only", 2), ("interpretable_only", 4)])
def test_interpretable_directions_are_those_of_the_studys_reading(admin, reading, counted):
    round = opened_round(reading=reading)
    answer_by(round, lambda direction, _: YES if direction.method == "pca" else PARTIAL)
    assert results_of(round).table2_interpretable_only["count"].sum() == counted
    assert f"{counted} directions" in words_of(admin.get("/rounds/trial/directions/?verdict=interpretable"))


def test_whose_instruction_it_was_does_not_depend_on_todays_bundled_one():
    round = ready_round()
    Round.objects.update(instruction="What an earlier release bundled.")
    edit_wording(round, Wording(instruction="What an earlier release bundled.", categories=["Tense"]), **BY)
    assert "was that of Latent Jury" in exported(round, "methods.md")
    edit_wording(round, Wording(instruction="Mine."), **BY)
    assert "was our own" in exported(round, "methods.md")


def test_answers_that_stay_aside_after_a_readmission_have_their_reason_everywhere(admin):
    round = opened_round()
    answer_all(round)
    exclusion.exclude(person(round), "too fast", **BY)
    answer_next(seats.add_newcomer(round, **BY))
    exclusion.readmit(person(round), **BY)
    reason = "answered again by someone else while they were excluded"
    assert [row["set_aside"] for row in exported_rows(round, "excluded-answers.csv")] == [reason]
    for page in ("report/", "panel/", "panel/1/"):
        assert reason in admin.get(f"/rounds/trial/{page}").text
    assert "annotator-01 replaced 3 1" in words_of(admin.get("/rounds/trial/panel/"))
    assert "We set aside 1 answer of readmitted annotators" in exported(round, "methods.md")
