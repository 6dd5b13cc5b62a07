import re
from html import unescape
from itertools import cycle

import pytest

from analysis.exports import Export
from tests.support.hostile import hostile_round
from tests.support.rounds import (
    NO,
    YES,
    answer_by,
    opened_round,
    ready_round,
    words_of,
)
from tests.support.tasks import task_lines

pytestmark = pytest.mark.django_db


@pytest.fixture
def round():
    return hostile_round()


def content(round, name):
    return b"".join(Export(round).content(name))


def test_every_cell_of_the_report_leads_to_the_directions_that_it_counts(round, admin):
    page = admin.get("/rounds/trial/report/").text
    assert "<script>x" not in page
    assert "&lt;script&gt;x" in page
    links = re.findall(r'<a href="([^"]+)">[\d.]+</a> <small>\((\d+)/', page)
    assert len(links) > 20
    for link, count in links:
        assert f"<span>{count} direction" in admin.get(unescape(link)).text


def test_the_report_file_needs_nothing_outside_itself(round):
    page = content(round, "report.html").decode()
    targets = re.findall(r'(?:href|src|action)="([^"]*)"', page)
    assert all(target.startswith(("#", "data:")) for target in targets)
    assert {target[1:] for target in targets if target.startswith("#")} <= set(re.findall(r'id="([^"]+)"', page))


def test_the_report_file_leaves_out_tasks_by_their_size(monkeypatch):
    monkeypatch.setattr("analysis.report.file.MOST_TASK_CHARACTERS", 20_000)
    short, long = (
        [line | {"sentences": [[text] * 5] * 5} for line in task_lines()] for text in ("otter", "otter " * 20)
    )
    assert b"otter" in content(ready_round(short), "report.html")
    assert b"otter" not in content(ready_round(long, name="long"), "report.html")


def test_the_report_page_cuts_a_long_table_short(round, admin, monkeypatch):
    monkeypatch.setattr("analysis.report.page.MOST_ROWS", 4)
    assert "2 more rows are in tables.md" in words_of(admin.get("/rounds/trial/report/"))


def test_the_first_sentence_gives_the_counts_of_the_whole_round(admin):
    round = opened_round(task_lines(directions=3), decoys=2)
    assert "Wilson's 95% interval" in words_of(admin.get("/rounds/trial/report/"))  # a table's notes
    assert "No answer counts" in words_of(admin.get("/rounds/trial/report/"))
    answer_by(round, lambda direction, _: YES if direction.method == "pca" else NO)
    page = words_of(admin.get("/rounds/trial/report/"))
    assert "(Yes or Partially) are 3 of 3 by PCA and 0 of 3 by Random; 0 of 2 decoys passed. By mean score, PCA" in page


def test_the_atlas_filters_ties_and_unjudged_directions_and_marks_its_order(admin):
    round = opened_round(task_lines(), answers_per_task=2, annotators=10)
    assert "<span>4 directions" in admin.get("/rounds/trial/directions/?verdict=not_judged").text
    verdicts = cycle([YES, NO])
    answer_by(round, lambda direction, _: next(verdicts) if (direction.method, direction.number) == ("pca", 2) else NO)
    assert "<span>0 directions" in admin.get("/rounds/trial/directions/?verdict=not_judged").text
    page = admin.get("/rounds/trial/directions/?verdict=tied&sort=votes").text
    assert "<span>1 direction<" in page
    assert re.search(r'aria-sort="descending">\s*<a[^>]*>Yes /', page)
    assert "<span>2 directions" in admin.get("/rounds/trial/directions/?direction=2").text
