import zipfile

import pytest
from django.core.management import CommandError, call_command

from analysis.exports import Export
from annotation.answers.submitting import submit_answer
from annotation.models import Answer
from annotation.panel import exclusion, seats
from annotation.panel.people import rename
from annotation.panel.progress import round_progress
from annotation.protocol.forms.form import Judgement
from tests.support.rounds import NO, answer_all, api_of, assert_dealing_rules_hold, opened_round, person


@pytest.mark.django_db
@pytest.mark.parametrize("was_excluded", [False, True])
def test_erasing_leaves_nothing_of_a_person_and_frees_their_tasks(was_excluded):
    round = opened_round(practice=True, attention_checks=1)
    rename(person(round, 5), "Zuleika Quarn", "zq@example.org")
    answer_all(round, Judgement("no", comment="ask Zuleika Quarn"))
    gone = person(round, 5)
    gone.answers.update(comment="my own words")
    submit_answer(annotator=gone, key=gone.answers.counted().first().task.key, judgement=NO, replaces=1)
    api = api_of(gone)
    if was_excluded:
        exclusion.exclude(gone, "a private reason", actor="test")
    with pytest.raises(CommandError, match="nothing was erased"):
        call_command("manage_round", "trial", "erase", "--annotator", "Zuleika Quarn")
    call_command("manage_round", "trial", "erase", "--annotator", "Zuleika Quarn", "--name", "trial")

    round.refresh_from_db()
    export = Export(round, names=True)
    everything = b"".join(b"".join(export.content(name)) for name in export.bundled).decode(errors="ignore")
    everything += str([*Answer.objects.values(), *round.annotators.values(), *round.events.values()])
    for trace in ("Zuleika", "zq@", "my own words", "private reason"):
        assert trace not in everything
    assert not round.events.filter(text__contains="annotator-05").exists()
    assert "We erased all that was stored of 1 person" in everything
    assert api.get("/api/v1/rounds/trial/next/").status_code == 401
    assert round_progress(round).unseated == 4
    assert seats.add_newcomer(round, actor="test").pseudonym == "annotator-06"
    answer_all(round)
    assert_dealing_rules_hold(round)
    assert not round_progress(round).waiting


def test_nothing_of_them_stays_in_the_databases_files(site):
    site.import_tasks(2)
    site.serve("--no-worker")
    token = site.invite("trial")[0]["token"]
    site.run("manage_round", "trial", "rename", "--annotator", "annotator-01", "--name", "Zuleika Quarn")
    site.answer(token, site.next_task(token), comment="my own words")
    site.run("manage_round", "trial", "erase", "--annotator", "annotator-01", "--name", "trial")
    site.run("backup", "site.zip")
    stored = b"".join(path.read_bytes() for path in site.home.rglob("*") if path.is_file())
    with zipfile.ZipFile(site.folder / "site.zip") as backup:
        stored += b"".join(map(backup.read, backup.namelist()))
    assert (b"Zuleika" in stored, b"my own words" in stored, b"Erased a person" in stored) == (False, False, True)


@pytest.mark.django_db
def test_the_log_keeps_a_line_about_somebody_else():
    round = opened_round()
    rename(person(round, 2), "Zuleika Quarn")
    exclusion.exclude(person(round, 1), "the same as Zuleika Quarn", actor="test")
    call_command("manage_round", "trial", "erase", "--annotator", "Zuleika Quarn", "--name", "trial")
    assert round.events.get(text__startswith="Excluded annotator-01").text.endswith("the same as [erased]")
    assert person(round).exclusion == "the same as [erased]"
