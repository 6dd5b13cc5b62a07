import io
import json
import zipfile

import pytest

from analysis.core import analyse, read_answers
from analysis.formats.plain import as_json
from annotation.rounds.simulation import simulate
from tests.support.rounds import NO, YES, answer_all, opened_round, ready_round, words_of
from tests.support.tasks import task_lines

pytestmark = pytest.mark.django_db


@pytest.fixture
def rounds():
    answer_all(opened_round(task_lines(models=["zebra"], directions=3), name="first", decoys=2), YES)
    answer_all(opened_round(task_lines(models=["=otter"]), name="second", categories=["Tense"]), NO)


def test_the_report_reads_two_rounds_as_one_study(rounds, admin):
    page = admin.get("/rounds/first/report/?with=second&with=first&with=second")
    assert "One study of the rounds first, second." in words_of(page)
    assert "3 of 5 by PCA" in words_of(page)
    assert "exports/bundle.zip?with=second" in page.text
    for name in ("report.html", "figure-table1.pdf", "table1.tex", "tables.xlsx"):
        assert admin.get(f"/rounds/first/exports/{name}?with=second").getvalue()


def test_the_joint_bundle_reads_back_to_its_own_tables(rounds, admin, tmp_path):
    content = admin.get("/rounds/first/exports/bundle.zip?with=second").getvalue()
    zipfile.ZipFile(io.BytesIO(content)).extractall(tmp_path)
    tables = json.loads((tmp_path / "study/tables.json").read_text())
    assert (tables["rounds"], tables["answers"]) == (2, 50)
    assert json.loads(as_json(analyse(read_answers(tmp_path / "study/answers.csv")))) == tables
    assert (tmp_path / "study/rounds/second/tasks.jsonl").exists()
    assert "# Methods of the round second" in (tmp_path / "study/methods.md").read_text()


@pytest.mark.parametrize("address", ["report/", "exports/answers.csv", "exports/bundle.zip"])
def test_a_simulated_round_never_joins_a_real_one(rounds, admin, address):
    simulate(ready_round(name="dry"), actor="test")
    response = admin.get(f"/rounds/first/{address}?with=dry-simulated")
    assert response.status_code == 400
    assert "cannot be one study" in response.text
