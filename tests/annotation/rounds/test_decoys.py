import json
import re
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.core import analyse, read_answers
from analysis.formats.plain import as_json
from annotation.errors import Refused
from annotation.protocol.mixing import Group, mix
from annotation.rounds.lifecycle import move_round
from generation.review import review
from tests.support.rounds import (
    NO,
    PARTIAL,
    YES,
    answer_by,
    answer_next,
    api_of,
    assert_dealing_rules_hold,
    browser_of,
    exported,
    generated_round,
    opened_round,
    person,
    ready_round,
    staff_api,
    words_of,
)
from tests.support.tasks import shaped_lines

pytestmark = pytest.mark.django_db


def decoy_tasks(round):
    return round.tasks.filter(direction__decoy=True)


def judge(direction, _):
    if direction.decoy:
        return PARTIAL if direction.number <= 2 else NO
    return YES if direction.method == "pca" else PARTIAL if direction.number <= 3 else NO


@given(st.permutations(range(5)), st.sets(st.tuples(st.integers(0, 4), st.integers(0, 4))))
def test_a_mixture_is_found_whenever_there_is_one(sentences, others):
    groups = [Group(direction, sentence, (), None) for direction, sentence in [*others, *enumerate(sentences)]]
    mixed = mix(5, groups[: len(others)], groups[len(others) :])
    assert len({group.direction for group in mixed}) == len({group.sentence for group in mixed}) == 5


@pytest.mark.parametrize("levels", [[-1, 0, 1], [0, 1, 2]])
def test_a_decoys_task_mixes_different_directions_and_prompts_of_one_model(levels):
    round = ready_round(
        shaped_lines(4, 3, prompts=True, models=("zebra", "yak"), directions=3), decoys=2, levels=levels
    )
    assert Counter(decoy_tasks(round).values_list("direction__model", flat=True)) == {"zebra": 10, "yak": 10}
    firsts = set()
    for task in decoy_tasks(round):
        sources = [versions[0].split() for versions in task.sentences]
        assert {source[0] for source in sources} == {task.direction.model}
        assert len({tuple(source[:3]) for source in sources}) == len(set(task.prompts)) == 4
        assert task.prompts == [f"Prompt {source[3]}.{source[5]}" for source in sources]
        firsts |= {source[-1] for source in sources}
    assert firsts == ({"0", "2"} if levels[0] else {"0"})  # turned over only where the levels are symmetric


@pytest.mark.parametrize("answers_per_task", [1, 2])
def test_nobody_sees_a_group_twice_where_the_round_allows(answers_per_task):
    round = opened_round(shaped_lines(4, 3, directions=4), decoys=4, annotators=10, answers_per_task=answers_per_task)
    assert_dealing_rules_hold(round)
    for seat in round.seats.all():
        groups = [frozenset(versions) for found in seat.assignments.all() for versions in found.task.sentences]
        assert len(groups) == len(set(groups))


def test_nothing_sent_to_an_annotator_tells_a_decoy():
    round = opened_round(shaped_lines(3, 3, prompts=True, directions=10), decoys=10, annotators=1, mark_changes=False)
    annotator = person(round)
    api = api_of(annotator)
    browser = browser_of(annotator)
    looks = {True: set(), False: set()}
    order = []
    for _ in range(40):
        reply = api.get("/api/v1/rounds/trial/next/")
        key = reply.json()["task"]["id"]
        order.append(round.tasks.get(key=key).direction.decoy)
        sent = reply.text + browser.get("/judge/trial/").text
        if order[1:]:  # the first page has no link back
            looks[order[-1]].add(re.sub(r'pca|random|\d+|value="\w{64}"', "", sent.replace(key, "")))
        answer_next(annotator)
    assert looks[True] == looks[False]
    assert 5 < sum(order) < 25
    assert not re.search(
        "(?i)decoy", sent + browser.get("/judge/trial/instruction/").text + api.get("/api/v1/rounds/trial/form/").text
    )


def test_decoys_stand_beside_the_papers_tables_and_never_in_them(admin, tmp_path):
    round = opened_round(shaped_lines(3, 3, directions=8), decoys=8)
    answer_by(round, judge)
    tables = json.loads(exported(round, "tables.json"))
    assert [
        (cell["directions"], cell["count"], cell["proportion"], cell["proportion_yes_only"])
        for cell in tables["decoys"]
    ] == [(8, 2, 0.25, 0)]
    assert {cell["method"]: cell["score"] for cell in tables["scores"]} == {"pca": 1, "random": 3 / 16, "decoy": 1 / 8}
    todays = ("table1", "table2", "table3", "table4", "comparisons", "robustness", "agreement")
    assert "decoy" not in json.dumps([tables[key] for key in todays])
    page = words_of(admin.get("/rounds/trial/report/"))
    assert "PCA does better than decoys, by 0.88" in page
    assert re.search(
        r"Random is not shown to do better than decoys: the difference is 0\.06 \(95% interval -0\.\d\d to 0\.\d\d",
        page,
    )
    assert "Decoys" in exported(round, "figure-table1.svg")
    assert "We added 8 decoy directions" in exported(round, "methods.md")
    (tmp_path / "a.csv").write_text(exported(round, "answers.csv"))
    assert json.loads(as_json(analyse(read_answers(tmp_path / "a.csv")))) == tables
    decoy = round.directions.filter(decoy=True).first()
    assert "Its tasks mix unrelated directions" in words_of(admin.get(f"/rounds/trial/directions/{decoy.pk}/"))
    assert "2 directions" in words_of(admin.get("/rounds/trial/directions/?method=decoy&verdict=interpretable"))


def test_the_panel_shows_each_persons_rate(admin):
    answer_by(opened_round(shaped_lines(3, 3, directions=4), decoys=3), judge)
    assert words_of(admin.get("/rounds/trial/panel/")).count("2 of 3") == 5
    first = staff_api("admin").get("/api/v1/rounds/trial/panel/").json()[0]
    assert (first["decoys"], first["decoys_passed"]) == (3, 2)


def test_no_conclusion_is_drawn_while_a_decoy_lacks_answers(admin):
    round = opened_round(shaped_lines(3, 3, directions=4), decoys=3)
    answer_by(round, judge)
    decoy_tasks(round).first().answers.all().delete()
    assert "1 decoy lacks answers" in words_of(admin.get("/rounds/trial/report/"))
    move_round(round, "close", actor="test")
    assert "closed with answers missing from 1 decoy," in words_of(admin.get("/rounds/trial/report/"))


def test_exported_decoys_and_other_keys_come_back_as_they_were():
    lines = [line | {"note": {"by": "ö\0", "n": index}} for index, line in enumerate(shaped_lines(3, 3))]
    round = ready_round(lines, decoys=2)
    first = [json.loads(line) for line in exported(round, "tasks.jsonl").splitlines()]
    again = ready_round(first, name="again", decoys=2)
    second = [json.loads(line) for line in exported(again, "tasks.jsonl").splitlines()]
    assert [line | {"id": ""} for line in first] == [line | {"id": ""} for line in second]
    assert Counter(line.get("decoy") for line in second) == {True: 10, None: 20}
    assert second[10]["note"] == {"by": "ö\0", "n": 0}


def test_a_method_named_decoy_stays_real_and_cannot_stand_beside_decoys():
    lines = list(shaped_lines(3, 3, methods=("decoy", "pca")))
    round = opened_round(lines)
    answer_by(round, lambda *_: YES)
    tables = json.loads(exported(round, "tables.json"))
    assert ([cell["method"] for cell in tables["table1"]], tables["decoys"]) == (["pca", "decoy"], [])
    with pytest.raises(Refused, match="a real method named 'decoy'"):
        ready_round(lines, name="other", decoys=1)


def test_decoys_need_as_many_real_directions_as_sentences():
    with pytest.raises(Refused, match="mixes 5 real directions, and zebra has 4"):
        ready_round(decoys=1)
    with pytest.raises(Refused, match="mixes 5 real directions, and zebra has 4"):
        generated_round(decoys=1)


def test_a_generated_round_gets_decoys_unless_too_few_directions_had_an_effect(admin):
    round = generated_round(decoys=2, sentences_per_task=3)
    assert (round.state, decoy_tasks(round).count()) == ("ready", 10)
    assert "30 tasks are ready" in words_of(admin.get("/rounds/small/"))
    assert admin.get("/rounds/small/exports/bundle.zip").getvalue()
    weak = generated_round(name="weak", decoys=2, sentences_per_task=3, magnitude={"pca": 20, "random": 0.0001})
    assert "zebra has no decoys, since too few of its directions had an effect." in review(weak).warnings
