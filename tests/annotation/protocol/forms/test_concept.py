import json
import re
from collections import defaultdict

import pandas as pd
import pytest
from django.core.management import call_command

from analysis.core import analyse, read_answers
from analysis.exports import Export
from analysis.formats.plain import as_json
from annotation.errors import Refused
from annotation.models import Answer
from annotation.protocol.study import parse_study
from annotation.rounds.lifecycle import find_round
from annotation.rounds.simulation import simulate
from generation.inputs.checkpoints import STARTER
from generation.inputs.pairs import read_pairs
from tests.support.rounds import (
    api_of,
    browser_of,
    exported,
    exported_rows,
    opened_round,
    person,
    ready_round,
    steered_round,
    words_of,
)
from tests.support.tasks import shaped_lines

pytestmark = pytest.mark.django_db


def concept_round(directions=2, lines=None, **rules):
    lines = lines or shaped_lines(2, 3, concepts=True, prompts=True, directions=directions, tasks=4)
    return opened_round(lines, form="concept", **rules)


def answer_through_the_api(round, choose):
    for annotator in round.annotators.all():
        api = api_of(annotator)
        task = api.get("/api/v1/rounds/trial/next/").json()["task"]
        while task:
            body = {"task": task["id"], "choice": choose(task["sentences"][0])}
            task = api.post("/api/v1/rounds/trial/answers/", body, content_type="application/json").json()["task"]


def sees_pca_only(versions):
    """Always picks the top of what it cannot read."""
    return "last" if "pca" in versions[0] and versions[-1].endswith("version 2") else "first"


def test_nothing_sent_to_an_annotator_tells_the_orientation():
    lines = [
        line | {"sentences": [["a b", "a c", "a b"]] * 2, "prompts": ["p", "q"], "concept": "joy"}
        for line in shaped_lines(2, 3, tasks=4)
    ]
    round = concept_round(lines=lines, annotators=1, levels=[0, 1, 2], mark_changes=True)
    api = api_of(person(round))
    browser = browser_of(person(round))
    looks = defaultdict(set)
    for done in range(16):
        reply = api.get("/api/v1/rounds/trial/next/")
        key = reply.json()["task"]["id"]
        sent = reply.text + browser.get("/judge/trial/").text
        assert not re.search("<mark|unshifted|fit-|[−+][12]", sent)
        sent += browser.post(f"/judge/trial/tasks/{key}/", {"annotator": person(round).key}).text
        browser.post(f"/judge/trial/tasks/{key}/", {"annotator": person(round).key, "choice": "first"})
        sent += browser.get(f"/judge/trial/tasks/{key}/").text
        if done:
            looks[round.tasks.get(key=key).turned].add(re.sub(r'\d+|value="\w{64}"', "", sent.replace(key, "")))
    assert looks[True] == looks[False]
    assert words_of(browser.get("/judge/trial/answers/")).count("p a b The top") == 16


def test_accuracy_is_held_against_chance_and_a_habit_scores_a_half(admin, tmp_path):
    round = concept_round(directions=10)
    answer_through_the_api(round, sees_pca_only)
    tables = json.loads(exported(round, "tables.json"))
    assert [(cell["method"], cell["right"], cell["wrong"], cell["score"]) for cell in tables["accuracy"]] == [
        ("random", 20, 20, 0.5),
        ("pca", 40, 0, 1),
    ]
    assert (len(tables["accuracy_by_concept"]), tables["table1"]) == (20, [])
    compared = tables["accuracy_comparisons"][0]
    assert (compared["first"], compared["difference"], compared["p_concepts"]) == (
        "pca",
        0.5,
        pytest.approx(2 / 1024, abs=0.002),
    )
    page = words_of(admin.get("/rounds/trial/report/"))
    assert "PCA does better than chance, by 0.50" in page
    assert "Random is not shown to do better than chance" in page
    assert "Table 1" not in page
    row = exported_rows(round, "answers.csv")[0]
    assert (row["verdict"], row["concept"], row["outcome"]) == ("", "concept 1", "right")
    (tmp_path / "a.csv").write_text(exported(round, "answers.csv"))
    assert json.loads(as_json(analyse(read_answers(tmp_path / "a.csv")))) == tables


def test_one_sided_levels_are_never_held_against_chance_and_a_tiny_round_says_what_it_cannot_show(tmp_path):
    round = concept_round(directions=1, levels=[0, 1, 2])
    answer_through_the_api(round, sees_pca_only)
    (tmp_path / "a.csv").write_text(exported(round, "answers.csv"))
    tables = json.loads(as_json(analyse(read_answers(tmp_path / "a.csv"))))
    assert tables["accuracy_against_chance"] == []
    assert "With 4 tasks to compare, no result between methods could be significant." in tables["conclusions"]
    assert "Chance" not in exported(round, "figure-accuracy.svg")
    assert "nothing was compared with chance" in exported(round, "methods.md")


def test_an_imported_direction_without_effect_scores_a_half():
    idle = {"model": "zebra", "method": "idle", "direction": 1, "concept": "concept 1", "no_effect": True}
    round = concept_round(lines=[*shaped_lines(2, 3, concepts=True, methods=["pca"], directions=1), idle])
    answer_through_the_api(round, sees_pca_only)
    tables = json.loads(exported(round, "tables.json"))
    assert [cell["score"] for cell in tables["accuracy"]] == [1, 0.5]
    assert [(row["difference"], row["tasks"]) for row in tables["accuracy_comparisons"]] == [(0.5, 5)]


@pytest.mark.parametrize("is_answered", [False, True])
def test_every_page_and_export_of_a_concept_round_opens(admin, is_answered):
    round = concept_round(questions=[{"name": "odd", "text": "Odd?", "scale": ["no", "yes"]}])
    if is_answered:
        round = simulate(round, actor="test")
    for page in (
        "",
        "panel/",
        "panel/1/",
        "instruction/",
        "report/",
        "directions/?sort=score&concept=concept+1&q=concept",
        f"directions/{round.directions.first().pk}/",
    ):
        response = admin.get(f"/rounds/{round.name}/{page}")
        assert (response.status_code, "Partially" in response.text) == (200, False), page
    export = Export(round)
    assert all(b"".join(export.content(name)) for name in export.files if not name.endswith("pdf"))


def test_it_has_its_own_practice_and_checks(admin):
    round = concept_round(practice=True, attention_checks=2, annotators=1)
    answer_through_the_api(
        round, lambda versions: "neither" if len(set(versions)) == 1 and "check" not in versions[0] else "last"
    )
    assert sorted(Answer.objects.known().values_list("task__expected", "choice")) == [
        ("first", "last"),
        ("last", "last"),
        ("last", "last"),
        ("neither", "neither"),
    ]
    assert "2 checks, with 2 passed" in words_of(admin.get("/rounds/trial/panel/1/"))


def test_an_answer_needs_a_choice_and_an_import_its_concepts():
    api = api_of(person(concept_round()))
    task = api.get("/api/v1/rounds/trial/next/").json()["task"]
    reply = api.post(
        "/api/v1/rounds/trial/answers/", {"task": task["id"], "verdict": "no"}, content_type="application/json"
    )
    assert (reply.status_code, task["concept"][:7]) == (400, "concept")
    with pytest.raises(Refused, match="line 1: on the concept form, each line needs its `concept`"):
        ready_round(name="other", form="concept")


def test_nobody_gets_the_same_prompts_under_two_methods_where_the_panel_allows():
    for seat in concept_round(directions=6, annotators=4).seats.all():
        had = list(seat.assignments.values_list("task__concept", "task__number"))
        assert len(had) == len(set(had)) == 12


def test_generated_tasks_are_paired_across_methods_and_pairs_are_matched_by_name(small_lm):
    settings = {"form": "concept", "methods": ["random", "contrast"], "sentences_per_task": 2, "tasks_per_direction": 4}
    model = {"vectors": {"contrast": {"pairs": "starter"}}}
    round = steered_round(small_lm, model=model, concepts=["About food", "cheerful"], magnitude=1e-6, **settings)
    assert list(round.directions.filter(method="contrast").order_by("number").values_list("label", flat=True)) == [
        "about food",
        "cheerful",
    ]
    prompts = defaultdict(list)
    for task in round.tasks.order_by("number"):
        prompts[task.concept, task.direction.method] += task.prompts
    assert prompts["cheerful", "random"] == prompts["cheerful", "contrast"] != prompts["About food", "random"]
    assert {len(set(found)) for found in prompts.values()} == {8}  # and the filter has dropped none
    assert round.tasks.filter(turned=True).count() == 8
    with pytest.raises(Refused, match="has no pairs for the concept 'purple'"):
        steered_round(small_lm, model=model, name="other", concepts=["purple", "cheerful"], **settings)


def test_the_bundled_study_has_pairs_for_its_twelve_concepts():
    study = parse_study((STARTER / "starter-concepts.toml").read_text(), "it")
    assert study.concepts == [contrast.concept for contrast in read_pairs(STARTER / "pairs.csv")]
    assert study.directions == 12


def test_the_tests_weigh_directions_as_the_table_does():
    rows = []
    for number, tasks in enumerate([20, 20, 2, 2, 2, 2], 1):
        for method, is_right in (("a", tasks > 2), ("b", tasks == 2)):
            rows += [(method, number, task, f"c{number}", "right" if is_right else "wrong") for task in range(tasks)]
    answers = pd.DataFrame(rows, columns=["method", "direction", "task", "concept", "outcome"])
    results = analyse(answers.assign(model="m", annotator="x", verdict="", category=""))
    assert list(results.accuracy["score"]) == pytest.approx([1 / 3, 2 / 3])
    assert list(results.accuracy_against_chance["difference"]) == pytest.approx([-1 / 6, 1 / 6])
    assert results.accuracy_comparisons[["first", "difference"]].values.tolist() == [["b", pytest.approx(1 / 3)]]


def test_named_vectors_are_matched_to_concepts_also_from_an_export(small_lm, tmp_path):
    (tmp_path / "v.json").write_text(json.dumps({"sad": [1] * 32, "glad": [-1] * 32}))
    settings = {"form": "concept", "methods": ["own"], "sentences_per_task": 1, "tasks_per_direction": 2}
    first = steered_round(
        small_lm, tmp_path, {"vectors": {"own": "v.json"}, "layer": 0}, concepts=["glad", "sad"], **settings
    )
    Export(first).write(tmp_path / "out")
    model = {"vectors": {"own": "out/vectors.safetensors"}}
    second = steered_round(small_lm, tmp_path, model, name="second", concepts=["sad", "glad"], **settings)
    for round in (first, second):
        assert all(direction.label == direction.concept for direction in round.directions.all())
    assert second.provenance.models["zebra"].layer == 0
    call_command("import_round", "again", tmp_path / "out/tasks.jsonl", "--study", tmp_path / "out/study.toml")
    assert find_round("again").rules.asks_concept
