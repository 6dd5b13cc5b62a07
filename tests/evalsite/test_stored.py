import json
import shutil
import sqlite3
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from tests.support.rounds import SMALL_STUDY

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests/stored"


@pytest.mark.parametrize("version", sorted(STORED.iterdir()), ids=lambda path: path.name)
@pytest.mark.parametrize("kept_as", ["database", "backup"])
def test_what_an_earlier_version_stored_opens_whole(site, version, kept_as):
    if kept_as == "backup":
        site.run("restore", version / "backup.zip")
    else:
        site.env["DATABASE_URL"] = ""
        site.home.mkdir()
        (site.home / "secret-key").write_text(
            json.loads(zipfile.ZipFile(version / "backup.zip").read("manifest.json"))["secret"]
        )
        sqlite3.connect(site.home / "latentjury.sqlite3").executescript((version / "database.sql").read_text())
    stored = json.loads((version / "export/tables.json").read_text())
    for source in ("kept", version / "export/answers.csv"):
        found = json.loads(site.run("tables", source, "--format", "json"))
        assert all(found[key] == stored[key] for key in ("table1", "table2", "table3", "table4", "provisional"))
    site.run("export_round", "kept", "again")
    assert (site.folder / "again/tasks.jsonl").read_bytes() == (version / "export/tasks.jsonl").read_bytes()
    for name in ("answers.csv", "excluded-answers.csv", "exclusions.csv", "directions.csv"):
        then, now = (pd.read_csv(folder / name, dtype=str) for folder in (version / "export", site.folder / "again"))
        pd.testing.assert_frame_equal(now[then.columns], then)
    assert "The instruction was that of Latent Jury" in (site.folder / "again/methods.md").read_text()
    assert [person["token"] for person in site.invite("kept")] == (version / "tokens.txt").read_text().split()


def test_a_stored_study_file_resumes_its_stored_round(site):
    site.run("restore", STORED / "format-1/backup.zip")
    shutil.copy(STORED / "format-1/export/study.toml", site.folder)
    assert "kept is open" in site.run("create_round", "study.toml")


def test_a_stored_site_keeps_who_left_whose_instruction_it_was_and_its_waiting_jobs(site):
    site.run("restore", STORED / "release-0.2.0/backup.zip")
    panel = json.loads(site.run("manage_round", "kept"))["panel"]
    assert [person["status"] for person in panel] == ["replaced", "excluded", "done", "left", "not started", "done"]
    assert "The instruction was our own" in site.exported("crowd", "methods.md")
    site.run("create_round", site.study_file(SMALL_STUDY | {"name": "waiting"}), "--wait")
    assert len(site.exported("waiting", "tasks.jsonl").splitlines()) == 20


def test_a_stored_site_keeps_its_judge_its_replies_and_its_crowds_seats(site):
    version = STORED / "release-0.3.0"
    site.run("restore", version / "backup.zip")
    site.run("export_round", "kept", "again")
    then, now = (json.loads((path / "tables.json").read_text()) for path in (version / "export", site.folder / "again"))
    for key in ("scores", "decoys", "questions", "judges"):
        assert now[key] == then[key] != []
    panel = json.loads(site.run("manage_round", "steered"))["panel"]
    assert [(person["name"], person["status"]) for person in panel] == [("finisher", "done"), ("beginner", "working")]
    assert "was steered in its residual stream" in site.exported("steered-simulated", "methods.md")
