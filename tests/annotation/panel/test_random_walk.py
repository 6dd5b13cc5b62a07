"""Anything may happen to a panel. The rules must hold, every count must agree, and the round must be finishable."""

import json
import random
import re
from collections import Counter
from contextlib import suppress
from itertools import count

import pytest

from annotation.answers.submitting import standing_of, submit_answer
from annotation.errors import Refused
from annotation.panel import exclusion, people, seats
from annotation.panel.crowd import claim_seat
from annotation.panel.progress import round_progress
from evalsite.api.summaries import panel_summary
from tests.support.rounds import (
    NO,
    YES,
    answer_all,
    answer_next,
    assert_dealing_rules_hold,
    exported,
    exported_rows,
    opened_round,
    words_of,
)
from tests.support.tasks import task_lines

pytestmark = pytest.mark.django_db
BY = {"actor": "test"}
ROUNDS = [
    {},
    {"stop": "settled", "attention_checks": 1},
    {"stop": "lead", "answers_per_task": 2, "practice": True},
    {"answers_per_task": 2, "attention_checks": 2, "practice": True},
    {"crowd": {"completion_code": "C0DE"}, "attention_checks": 1},
    {"crowd": {"completion_code": "C0DE"}, "stop": "lead", "answers_per_task": 2},
    {"crowd": {"completion_code": "C0DE"}, "stop": "settled", "practice": True},
]


def change_an_answer(person, chance):
    if answer := person.answers.counted().order_by("pk").last():
        submit_answer(
            annotator=person, key=answer.task.key, judgement=chance.choice([YES, NO]), replaces=answer.revision
        )


def assert_every_count_is_the_exports(round, admin):
    counted = Counter(row["annotator"] for row in exported_rows(round, "answers.csv") if row["annotator"])
    aside_rows = exported_rows(round, "excluded-answers.csv")
    aside = Counter(row["annotator"] for row in aside_rows)
    assert all(row["set_aside"] for row in aside_rows)

    for page in ("/", "/rounds/trial/", "/rounds/trial/panel/"):
        assert re.search(r"(\d+) of \d+ answers", words_of(admin.get(page)))[1] == str(counted.total())
    report = words_of(admin.get("/rounds/trial/report/"))
    assert re.search(rf"\b{counted.total()} answers? by {len(counted)} annotator", report)
    assert {name: int(n) for name, n in re.findall(r"(annotator-\d+): ([1-9]\d*) answers? \(", report)} == aside
    assert json.loads(exported(round, "tables.json"))["answers"] == counted.total()

    rows = re.findall(r'(?s)<th scope="row">.*?<td class="whole">(.*?)</td>', admin.get("/rounds/trial/panel/").text)
    for number, (row, person) in enumerate(zip(rows, panel_summary(round), strict=True), 1):
        name = person["annotator"]
        assert (person["done"], person["set_aside"]) == (counted[name], aside[name])
        assert re.sub("<[^>]*>", "", row).split()[0] == str(counted[name])
        page = words_of(admin.get(f"/rounds/trial/panel/{number}/"))
        assert re.search(r"(\d+) answers? counts?", page)[1] == str(counted[name])
        assert re.findall(r"Set aside: (\d+)", page) == ([str(aside[name])] if aside[name] else [])


def assert_annotators_see_their_own_counts(round):
    for person in round.annotators.filter(finished_at=None).select_related("round"):
        standing = standing_of(person)
        queued = (
            person.seat.assignments.filter(status="waiting", position__gte=0).count() if hasattr(person, "seat") else 0
        )
        done = person.answers.exclude(task__kind="practice").count()
        assert (standing.done, standing.total) == (done, done + queued)


@pytest.mark.parametrize(("seed", "rules"), list(enumerate(ROUNDS)))
def test_whatever_happens_to_the_panel(admin, seed, rules):
    chance = random.Random(seed)
    round = opened_round(task_lines(tasks=3), annotators=7, **rules)
    arrivals = (f"p{number}" for number in count())

    def someone_arrives(_=None):
        return claim_seat(round, next(arrivals)) if "crowd" in rules else seats.add_newcomer(round, **BY)

    events = [
        *[lambda who: answer_next(who, chance.choice([YES, NO]))] * 14,
        lambda who: change_an_answer(who, chance),
        lambda who: seats.release(who, **BY),
        lambda who: seats.bring_back(who, **BY),
        lambda who: exclusion.exclude(who, "careless", **BY),
        *[lambda who: exclusion.readmit(who, **BY)] * 3,
        lambda who: people.reissue_link(who, **BY),
        *[someone_arrives] * 2,
        lambda _: seats.share_free_tasks(round, **BY),
    ]
    for _ in range(4 if "crowd" in rules else 0):
        someone_arrives()
    for step in range(1, 121):
        with suppress(Refused):
            chance.choice(events)(chance.choice(round.annotators.select_related("round").order_by("pk")))
        assert_dealing_rules_hold(round)
        assert_annotators_see_their_own_counts(round)
        if step % 40 == 0:
            assert_every_count_is_the_exports(round, admin)

    for _ in range(20):
        while seats.free_seats(round):
            someone_arrives()
        answer_all(round)
        if not round_progress(round).waiting:
            break
    assert_dealing_rules_hold(round)
    assert_every_count_is_the_exports(round, admin)
    assert not json.loads(exported(round, "tables.json"))["provisional"]
