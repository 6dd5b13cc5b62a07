import csv
import hashlib
import io
import json
import re
import shutil
import tomllib
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openpyxl
import pytest
from django.core.management import CommandError, call_command
from django.db import connection, transaction
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from analysis.core import analyse, read_answers
from analysis.exports import Export
from analysis.formats.plain import as_json
from annotation.accounts import add_user
from annotation.answers.submitting import give_consent
from annotation.errors import Refused
from annotation.lib.sheets import csv_chunks, unguarded
from annotation.models import Answer
from annotation.panel import exclusion
from annotation.panel.crowd import claim_seat
from annotation.protocol.forms.form import Judgement
from annotation.protocol.rules import Wording
from annotation.protocol.study import Study
from annotation.rounds.lifecycle import edit_wording, move_round
from annotation.rounds.opening import open_round
from annotation.rounds.simulation import simulate
from generation.inputs.checkpoints import STARTER
from tests.support.hostile import HOSTILE, hostile_round
from tests.support.rounds import (
    answer_all,
    answer_next,
    exported_rows,
    generated_round,
    opened_round,
    person,
    ready_round,
    signed_in,
    staff_api,
)
from tests.support.tasks import task_lines

pytestmark = pytest.mark.django_db


@pytest.fixture
def round():
    return hostile_round()


def printed(capsys, *arguments):
    capsys.readouterr()
    call_command(*arguments)
    return capsys.readouterr().out


def content(round, name):
    return b"".join(Export(round).content(name))


@pytest.mark.parametrize("simulated", [False, True])
def test_the_bundles_answers_alone_give_the_rounds_tables(round, simulated, tmp_path, capsys):
    round = simulate(round, actor="test") if simulated else round
    call_command("export_round", round.name, tmp_path / "out")
    for format, ending in (("json", "json"), ("csv", "csv"), ("markdown", "md"), ("latex", "tex")):
        of_round = printed(capsys, "tables", round.name, "--format", format)
        assert of_round == printed(capsys, "tables", tmp_path / "out/answers.csv", "--format", format)
        assert of_round.encode() == (tmp_path / f"out/tables.{ending}").read_bytes()
    tables = json.loads((tmp_path / "out/tables.json").read_text())
    assert (tables["simulated"], tables["stop"], tables["directions_no_effect"]) == (simulated, "settled", 1)
    assert {row["category"] for row in tables["table2"]} - {"custom"} == {"-Tense", "insert_word", "Mood"}


@pytest.mark.django_db(transaction=True)
def test_an_answer_given_during_an_export_is_in_none_of_its_files(tmp_path, monkeypatch):
    round = opened_round()
    answer_next(person(round))

    def answer_meanwhile(export):
        with ThreadPoolExecutor(1) as pool:
            pool.submit(lambda: (answer_next(person(round, 2)), connection.close())).result()
        return []

    monkeypatch.setattr(Export, "_exclusions", answer_meanwhile)
    monkeypatch.setattr(Export, "_directions", answer_meanwhile)
    Export(round).write(tmp_path)
    assert Answer.objects.count() == 3
    assert json.loads((tmp_path / "tables.json").read_text())["answers"] == 1
    assert (tmp_path / "answers.csv").read_text().count("annotator-") == 1


def test_a_dry_run_is_made_again_once_the_wording_has_changed():
    round = ready_round()
    first = simulate(round, actor="test")
    edit_wording(round, Wording(categories=["Tense"]), actor="test")
    second = simulate(round, actor="test")
    assert (first.name, second.name, second.rules.category_names) == ("trial-simulated", "trial-simulated-2", ["Tense"])
    assert simulate(round, actor="test") == second


def test_every_export_of_a_dry_run_is_marked(round):
    copy = simulate(round, actor="test")
    for name in Export(copy).bundled.keys() - {"tables.xlsx"} | {
        "report.html",
        "figure-table1.svg",
        "figure-verdicts.svg",
    }:
        assert "simulated" in content(copy, name).decode().lower(), name
    sheets = openpyxl.load_workbook(io.BytesIO(content(copy, "tables.xlsx")))
    assert all(sheet["A2"].value.startswith("SIMULATED") for sheet in sheets)


def test_page_command_and_api_give_the_same_files_under_pseudonyms(round, admin, tmp_path):
    call_command("export_round", "trial", tmp_path / "out")
    api = staff_api("researcher")
    bundle = zipfile.ZipFile(io.BytesIO(admin.get("/rounds/trial/exports/bundle.zip").getvalue()))
    for path in (path for path in (tmp_path / "out").iterdir() if path.suffix != ".xlsx"):
        expected = path.read_bytes()
        assert admin.get(f"/rounds/trial/exports/{path.name}").getvalue() == expected
        assert api.get(f"/api/v1/rounds/trial/exports/{path.name}").getvalue() == expected
        assert bundle.read(f"trial/{path.name}") == expected
        assert b"Okafor" not in expected
    assert b"Ada Okafor" in admin.get("/rounds/trial/exports/answers.csv?names=1").getvalue()
    assert api.get("/api/v1/rounds/trial/exports/answers.csv?names=1").status_code == 403
    assert b"annotator-02" in bundle.read("trial/excluded-answers.csv")
    assert b"annotator-02" not in bundle.read("trial/answers.csv")


def test_no_cell_is_a_formula(round):
    for name in (name for name in Export(round).bundled if name.endswith(".csv")):
        cells = [cell for row in csv.reader(io.StringIO(content(round, name).decode())) for cell in row]
        assert not [cell for cell in cells if cell.startswith(tuple("=+-@"))]
    book = openpyxl.load_workbook(io.BytesIO(content(round, "tables.xlsx")))
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert {HOSTILE[0], "{=1+1}"} <= {cell.value for cell in cells}
    assert "f" not in {cell.data_type for cell in cells}


@given(st.text("'=+-@a \t"))
def test_a_guarded_cell_reads_back_as_it_was(text):
    (cell, _) = list(csv.reader(io.StringIO("".join(csv_chunks(["a", "b"], [[text, 1]])))))[1]
    assert unguarded(cell) == text


def test_exporting_spares_files_that_are_not_its_own(round, tmp_path):
    (tmp_path / "study.toml").write_text("mine")
    with pytest.raises(CommandError, match=r"study\.toml exists"):
        call_command("export_round", "trial", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
    for _ in range(2):
        call_command("export_round", "trial", tmp_path / "again", "--only", "report.html")
    (tmp_path / "again/report.html").write_text("out of date")
    call_command("export_round", "trial", tmp_path / "again")
    assert "Table 1" in (tmp_path / "again/report.html").read_text()


def test_exported_tasks_import_as_they_were(round, tmp_path):
    def without_ids(round):
        return [json.loads(line) | {"id": None} for line in content(round, "tasks.jsonl").splitlines()]

    (tmp_path / "tasks.jsonl").write_bytes(content(round, "tasks.jsonl"))
    call_command("import_round", "again", tmp_path / "tasks.jsonl")
    again = type(round).objects.get(name="again")
    assert without_ids(again) == without_ids(round)


def test_a_generated_rounds_bundle_has_its_study_hashes_and_departures():
    round = generated_round()
    assert Study(**tomllib.loads(content(round, "study.toml").decode())).models[0].checkpoint == "starter:captions"
    model = json.loads(content(round, "provenance.json"))["models"]["zebra"]
    assert len(model["hash"]) == 64
    assert {"device", "torch", "latentjury"} <= model["computed_on"][0].keys()
    methods = content(round, "methods.md").decode()
    assert "We used 2 directions for each method; the paper used 20." in methods
    assert "Changed words were marked" in methods
    assert "tasks for each direction; the paper" not in methods
    assert content(round, "figure-variance.pdf").startswith(b"%PDF")


AWKWARD = [
    "0.5",
    "1.0",
    "1",
    "007",
    "7",
    "True",
    "NA",
    "steer 4",
    "steer -4",
    "Tense",
    "Tense.",
    "pca",
    "PCA.",
    "model",
]
NAME = st.sampled_from(AWKWARD) | st.text(st.sampled_from("a1 -_.,;|\"'=ß\u200c/"), min_size=1, max_size=4)
NAMES = st.lists(NAME, min_size=1, max_size=2, unique=True)
REMARK = st.sampled_from(["", '"', "x\nm,pca,1,1,ann,yes,insert_word\n", "a\rb", "a;b\tc|d"])


def test_any_round_that_can_be_made_exports_a_file_that_gives_its_tables(tmp_path):
    @settings(max_examples=70)
    @given(NAMES, NAMES, NAMES, REMARK, st.sampled_from(["never", "lead"]), st.booleans())
    def check(models, methods, categories, comment, stop, closed):
        with transaction.atomic():
            try:
                lines = list(task_lines(models, methods, directions=1, tasks=2))
                round = opened_round(lines, annotators=2, categories=categories, stop=stop)
            except (Refused, ValidationError):
                assume(False)
            for number, category in enumerate(round.rules.category_names, 1):
                answer_next(person(round, number), Judgement("yes", category, comment=comment))
            if closed:
                move_round(round, "close", actor="test")
            (tmp_path / "answers.csv").write_bytes(content(round, "answers.csv"))
            results = analyse(read_answers(tmp_path / "answers.csv"))
            assert as_json(results) == content(round, "tables.json").decode()
            assert len(results.table1) == round.directions.count()
            transaction.set_rollback(True)

    check()


def test_two_rounds_answers_joined_keep_their_people_apart(tmp_path):
    rounds = [opened_round(name=name) for name in ("pilot", "Pilot")]
    for round in rounds:
        answer_all(round)
    (tmp_path / "both.csv").write_bytes(b"".join(content(round, "answers.csv") for round in rounds))
    status = analyse(read_answers(tmp_path / "both.csv")).status
    assert (status["annotators"], status["answers"], status["answers_planned"]) == (10, 40, 40)
    assert (status["directions_with_a_repeated_annotator"], status["tasks_with_several_answers"]) == (0, 0)


def test_one_exported_file_does_not_make_a_folders_others_ours(round, tmp_path):
    (tmp_path / "methods.md").write_text("mine")
    call_command("export_round", "trial", tmp_path, "--only", "tables.tex")
    for options in ([], ["--only", "methods.md"], ["--all"]):
        with pytest.raises(CommandError, match=r"methods\.md exists"):
            call_command("export_round", "trial", tmp_path, *options)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["methods.md", "provenance.json", "tables.tex"]
    assert (tmp_path / "methods.md").read_text() == "mine"


def test_a_supplement_names_nobody_and_withholds_the_code(tmp_path):
    folder = tmp_path / "ada-okafor"
    folder.mkdir()
    corpus = shutil.copy(STARTER / "corpus.txt", folder)
    np.save(folder / "v.npy", np.eye(256)[:2])
    model = {
        "name": "m",
        "checkpoint": str(STARTER / "captions"),
        "corpus": str(corpus),
        "vectors": {"v": "../ada-okafor/v.npy"},
    }
    texts = {
        "consent": "Ask okafor. Your code is C0DE7.",
        "instruction": "End with C0DE7",
        "crowd": {"completion_code": "C0DE7"},
    }
    round = generated_round(folder, methods=["pca", "v"], models=[model], **texts)
    open_round(round, actor="test")
    researcher = signed_in("researcher")
    add_user("okafor", "admin")
    for participant in ("5f3a91", "77be02"):
        who = claim_seat(round, participant)
        give_consent(who)
        answer_next(who, Judgement("yes", "custom", "by 77be02", comment="I am 5F3A91"))
    exclusion.exclude(who, "77be02 copied from 5f3a91", actor="test")

    Export(round).write(
        tmp_path / "out", [name for name in Export(round).files if "figure" not in name and "zip" not in name]
    )
    pages = ["report/", *(f"directions/{pk}/" for pk in round.directions.values_list("pk", flat=True))]
    published = [path.read_bytes() for path in (tmp_path / "out").iterdir()]
    published += [researcher.get(f"/rounds/small/{page}").content for page in pages]
    for text in published:
        assert not re.search(rb"(?i)okafor|5f3a91|77be02|C0DE7|" + re.escape(bytes(STARTER)), text)
    assert "annotator-02 copied from annotator-01" in (tmp_path / "out/exclusions.csv").read_text()
    recorded = json.loads((tmp_path / "out/provenance.json").read_text())["models"]["m"]
    assert recorded["corpus_hash"] == hashlib.sha256((STARTER / "corpus.txt").read_bytes()).hexdigest()
    assert recorded["vector_hashes"] == {"v": hashlib.sha256((folder / "v.npy").read_bytes()).hexdigest()}


def test_rows_are_in_the_same_order_on_every_database():
    round = ready_round(task_lines(models=["b", "B2", "a", "_c"], methods=["pca"], directions=1, tasks=1))
    assert [row["model"] for row in exported_rows(round, "answers.csv")] == ["B2", "_c", "a", "b"]
