import json

import pytest
from django.core.management import CommandError, call_command

from analysis.exports import Export
from annotation.rounds.opening import open_round
from annotation.rounds.simulation import simulate
from tests.support.rounds import NO, YES, answer_all, answer_by, exported, generated_round, opened_round, ready_round
from tests.support.tasks import shaped_lines, task_lines

pytestmark = pytest.mark.django_db


@pytest.fixture
def tables(capsys):
    def of(*sources):
        call_command("tables", *sources, "--format", "json")
        return json.loads(capsys.readouterr().out)

    return of


def test_a_pilot_counts_with_the_rest_and_people_and_decoys_stay_apart(tables, tmp_path):
    lines = list(task_lines(directions=4))
    pilot = opened_round([line for line in lines if line["task"] < 3], name="pilot", decoys=2)
    main = opened_round(lines, name="main", decoys=3)
    answer_all(pilot, YES)
    answer_all(main, NO)
    joint = tables("pilot", "main")
    assert (joint["annotators"], joint["answers"], joint["directions"], joint["rounds"]) == (10, 56, 8, 2)
    assert (joint["decoys"][0]["directions"], joint["decoys"][0]["count"], joint["provisional"]) == (5, 2, False)
    assert joint["scores"][0]["score"] == pytest.approx(2 / 7)
    Export(pilot).write(tmp_path)
    assert tables(f"{tmp_path}/", "main") == joint


def test_a_lenient_pilot_of_one_method_does_not_count_in_its_test(tables):
    lines = list(task_lines(directions=8))
    answer_all(opened_round([line for line in lines if line["method"] == "pca"], name="pilot", answers_per_task=2), YES)
    answer_all(opened_round(lines, name="main"), NO)
    joint = tables("pilot", "main")
    assert [cell["score"] for cell in joint["scores"]] == pytest.approx([0, 2 / 3])
    assert [(row["difference"], row["p"]) for row in joint["score_comparisons"]] == [(0, 1)]
    assert joint["comparisons"] == []


def test_another_models_round_is_pooled(tables):
    for seed, model in enumerate(("zebra", "yak")):
        round = opened_round(task_lines([model], directions=4, seed=seed), name=model)
        answer_by(round, lambda direction, _: YES if direction.method == "pca" else NO)
    [compared] = tables("zebra", "yak")["score_comparisons"]
    assert (compared["models"], compared["difference"], compared["p"] < 0.002) == (2, 1, True)


def test_a_generated_round_joins_its_rerun_and_an_import_of_its_export_but_no_other_seed(tables):
    round = generated_round()
    open_round(round, actor="test")
    answer_all(round)
    generated_round(name="again", sentences=9)
    ready_round(map(json.loads, exported(round, "tasks.jsonl").splitlines()), name="imported")
    assert tables("small", "again", "imported")["directions"] == 4
    generated_round(name="reseeded", seed=1)
    with pytest.raises(CommandError, match="different directions under the name zebra"):
        tables("small", "reseeded")


@pytest.mark.parametrize(
    ("make_other", "cause"),
    [
        (lambda: ready_round(task_lines(seed=1), name="other"), "different directions under the name zebra, pca, 1"),
        (lambda: ready_round(shaped_lines(4, 5), name="other"), "shapes differ"),
        (lambda: ready_round(shaped_lines(5, 5), name="other", levels=[0, 1, 2, 3, 4]), "shapes differ"),
        (lambda: ready_round(shaped_lines(5, 5, concepts=True), name="other", form="concept"), "forms differ"),
        (lambda: ready_round(name="other", stop="lead"), "stop rules differ"),
        (lambda: simulate(ready_round(name="other"), actor="test"), r"annotators differ \(real; simulated\)"),
    ],
    ids=range(6),
)
def test_rounds_that_are_not_one_study_are_refused_by_cause(tables, make_other, cause):
    answer_all(opened_round())
    with pytest.raises(CommandError, match=cause):
        tables("trial", make_other().name)


def test_no_answer_counts_twice(tables, tmp_path):
    Export(opened_round()).write(tmp_path)
    for sources in (("trial", "trial"), ("trial", f"{tmp_path}/")):
        with pytest.raises(CommandError, match="count twice"):
            tables(*sources)
