import io
import json

import openpyxl
import pytest

from analysis.core import analyse, read_answers
from analysis.exports import Export
from analysis.formats.plain import as_json
from annotation.errors import Refused
from annotation.models import Answer
from annotation.panel.people import rename
from annotation.panel.seats import remove
from annotation.protocol.forms.form import Judgement
from annotation.protocol.own_questions import READY_MADE
from annotation.protocol.rules import Rules
from annotation.protocol.settings import parse
from annotation.rounds.simulation import simulate
from tests.support.rounds import answer_by, api_of, browser_of, exported, exported_rows, opened_round, person, words_of

pytestmark = pytest.mark.django_db
TONE = {"name": "Main-tone", "text": "=Which tone, 100% <b>sure</b>. Really?", "choices": ["None", "=warm", "cold"]}
QUESTIONS = [*READY_MADE.values(), TONE]
REPLIES = {"fluency": 3, "change": "Gets  longer", "Main-tone": "None"}


def send(round, **answer):
    api = api_of(person(round))
    task = answer.pop("task", None) or api.get("/api/v1/rounds/trial/next/").json()["task"]["id"]
    return task, api.post("/api/v1/rounds/trial/answers/", {"task": task, **answer}, content_type="application/json")


def answered_round():
    round = opened_round(questions=QUESTIONS)
    rename(person(round, 2), "Wilhelmina Oyelaran", "")

    def judge(direction, number):
        if direction.method == "random":
            return Judgement("no", replies={"fluency": 1 + (number > 1), "Main-tone": "=warm"})
        name = "ask Wilhelmina" if number == 1 else ["Sunnier", "sadder"][direction.number - 1]
        return Judgement("yes", "insert_word", replies={"fluency": 3, "change": name, "Main-tone": "None"})

    answer_by(round, judge)
    return round


def test_replies_are_stored_revised_and_dropped_where_they_are_not_asked():
    round = opened_round(questions=QUESTIONS)
    task, _ = send(round, verdict="yes", category="insert_word", replies=REPLIES)
    assert Answer.objects.get().replies == REPLIES | {"change": "Gets longer"}
    assert 'value="Gets longer"' in browser_of(person(round)).get(f"/judge/trial/tasks/{task}/").text
    assert (
        send(round, task=task, verdict="yes", category="insert_word", replies=REPLIES | {"fluency": 2})[1].status_code
        == 409
    )
    assert send(round, task=task, verdict="no", replies=REPLIES, revision=1)[1].json()["revision"] == 2
    assert Answer.objects.get().replies == {"fluency": 3, "Main-tone": "None"}


@pytest.mark.parametrize(
    "replies",
    [
        None,
        [],
        {"fluency": 3},
        *(REPLIES | {"fluency": wrong} for wrong in (0, 4, "3", True, 2.5)),
        REPLIES | {"Main-tone": "hot"},
        REPLIES | {"change": "x" * 201},
        REPLIES | {"typo": 1},
    ],
)
def test_a_missing_or_invalid_reply_is_refused(replies):
    assert (
        send(opened_round(questions=QUESTIONS), verdict="yes", category="insert_word", replies=replies)[1].status_code
        == 400
    )
    assert not Answer.objects.exists()


@pytest.mark.parametrize(
    ("questions", "message"),
    [
        ([TONE, TONE | {"name": "main_tone"}], "questions: has both"),
        ([TONE | {"scale": ["a", "b"]}], "has both `scale` and `choices`"),
        ([TONE | {"name": "a b"}], r"questions\[1\]\.name"),
        ([TONE | {"choices": ["a", "A"]}], "choices: has both"),
        ([TONE | {"name": f"q{number}"} for number in range(6)], "at most 5"),
    ],
)
def test_a_faulty_question_is_named(questions, message):
    with pytest.raises(Refused, match=message):
        parse(Rules, {"name": "s", "questions": questions})


def test_the_api_describes_the_form():
    form = api_of(person(opened_round(questions=QUESTIONS))).get("/api/v1/rounds/trial/form/").json()
    assert [choice["value"] for choice in form["choices"]["verdict"]] == ["yes", "partial", "no", "not_coherent"]
    assert [(question["name"], question["when"]) for question in form["questions"]] == [
        ("fluency", None),
        ("change", ["yes", "partial"]),
        ("Main-tone", None),
    ]
    assert "hidden dials" in form["instruction"]


def test_each_question_gets_its_table_and_the_answers_file_alone_gives_the_same(tmp_path):
    round = answered_round()
    tables = json.loads(exported(round, "tables.json"))
    cells = {(cell["question"], cell["method"]): cell for cell in tables["questions"]}
    assert (cells["fluency", "random"]["mean"], cells["fluency", "pca"]["answers"]) == (pytest.approx(1.8), 10)
    assert cells["Main-tone", "pca"]["counts"] == {"None": 10, "=warm": 0, "cold": 0}
    assert cells["change", "pca"]["counts"] == {"sadder": 4, "sunnier": 4, "ask annotator-02": 2}
    assert {"scale_fluency", "text_change", "choice_Main-tone"} <= set(exported_rows(round, "answers.csv")[0])
    (tmp_path / "a.csv").write_text(exported(round, "answers.csv"))
    assert json.loads(as_json(analyse(read_answers(tmp_path / "a.csv")))) == tables


def test_a_questions_words_stay_text_in_every_export(admin):
    round = answered_round()
    assert "100% <b>sure</b>. Really?" in words_of(admin.get("/rounds/trial/report/"))
    assert r"\caption[=Which tone, 100\% \textless{}b" in exported(round, "tables.tex")
    export = Export(round)
    files = {name: b"".join(export.content(name)) for name in export.files if not name.endswith("pdf")}
    assert b"Wilhelmina" not in b"".join(files.values())
    assert b"Awkward" in files["figure-question-fluency.svg"]
    sheet = openpyxl.load_workbook(io.BytesIO(files["tables.xlsx"]))["Question 3"]
    assert {cell.data_type for row in sheet for cell in row} <= {"s", "n"}


def test_the_atlas_shows_and_finds_what_people_called_a_direction(admin):
    round = answered_round()
    page = words_of(admin.get("/rounds/trial/directions/?q=SUNN"))
    assert ("1 direction" in page, "sunnier (4)" in page, "sadder" in page) == (True, True, False)
    assert "0 directions" in words_of(admin.get("/rounds/trial/directions/?q=wilhelmina"))
    page = words_of(admin.get(f"/rounds/trial/directions/{round.directions.get(method='pca', number=2).pk}/"))
    assert ("People called it sadder (4)" in page, "worst line? Fluent" in page, "Wilhelmina" in page) == (
        True,
        True,
        False,
    )


def test_removing_someone_takes_their_name_out_of_replies():
    round = answered_round()
    Answer.objects.update(replies={"change": "ask Wilhelmina Oyelaran"})
    remove(person(round, 2), actor="test")
    assert "Wilhelmina" not in str(list(Answer.objects.values_list("replies")))


def test_a_dry_run_answers_the_questions_too():
    copy = simulate(opened_round(questions=QUESTIONS), actor="test")
    cells = json.loads(exported(copy, "tables.json"))["questions"]
    assert sum(cell["answers"] for cell in cells if cell["question"] == "fluency") == 20
