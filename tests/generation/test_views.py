import json
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotation.models import Round
from annotation.protocol.study import parse_study
from tests.support.rounds import (
    SMALL_STUDY,
    generated_round,
    staff_api,
    words_of,
)
from tests.support.tasks import shaped_lines

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize(
    "entry",
    [
        'checkpoint = "{outside}"',
        'checkpoint = "../outside"',
        'checkpoint = "mine"\ncorpus = "hf://datasets/lab/set/corpus.txt"',
        'checkpoint = "mine"\ncorpus = "{outside}/corpus.txt"',
        'checkpoint = "mine"\nvectors = {{ own = "../outside/v.npy" }}',
    ],
)
def test_pages_and_the_api_reach_only_the_configured_folders(admin, settings, tmp_path, entry):
    from generation.inputs.checkpoints import STARTER

    settings.MODELS_FOLDER = tmp_path / "models"
    settings.MODELS_FOLDER.mkdir()
    for link in (tmp_path / "outside", tmp_path / "models/mine"):
        link.symlink_to(STARTER / "captions")
    methods = '["own"]' if "vectors" in entry else '["pca"]'
    study = f'name = "s"\nmethods = {methods}\n[[models]]\nname = "m"\n{entry.format(outside=tmp_path / "outside")}'
    api = staff_api("admin")
    for response in (
        admin.post("/new/start/", {"study": study, "start": ""}),
        api.post("/api/v1/rounds/", {"study": study}, content_type="application/json"),
    ):
        assert (response.status_code, "is not among this site" in response.text) == (400, True)
    assert not Round.objects.exists()
    allowed = 'name = "s"\n[[models]]\nname = "m"\ncheckpoint = "mine"'
    assert (
        api.post("/api/v1/rounds/", {"study": allowed}, content_type="application/json").json()["state"] == "generating"
    )


def test_an_uploaded_study_file_is_previewed_before_anything_starts(admin):
    study = 'name = "s"\r\n[[models]]\r\nname = "m"\r\ncheckpoint = "starter:captions"\r\n'
    page = admin.post("/new/", {"study_file": SimpleUploadedFile("s.toml", study.encode("utf-8-sig"))}).text
    assert "Each of 12 annotators gets <strong>25 tasks" in page
    assert not Round.objects.exists()


def test_a_copy_starts_from_the_rounds_study(admin):
    generated_round()
    page = admin.get("/rounds/small/copy/").text
    assert "Preview of small-copy" in page
    assert f"corpus_sentences = {SMALL_STUDY['corpus_sentences']}" in page


FORM = {"name": "s", "annotators": 5, "answers_per_task": 1, "stop": "never", "reading": "paper", "attention_checks": 0}


def test_the_form_proposes_decoys_offers_questions_and_says_what_the_study_can_find(admin):
    assert re.search(r'name="decoys"\s+value="10"', admin.get("/new/").text)
    fields = {
        "checkpoint_1": "starter:captions",
        "methods": ["pca", "random"],
        "directions": 20,
        "tasks_per_direction": 5,
    }
    fields |= {
        "seed": 0,
        "decoys": 10,
        "levels": "0, 1, 2",
        "sentences_per_task": 4,
        "ready_made": ["fluency", "change"],
    }
    page = admin.post("/new/", FORM | fields | {"own_question": "Which tone?", "own_options": "warm; cold"})
    study = parse_study(page.context["text"], "it")
    assert [question.kind for question in study.questions] == ["scale", "text", "choice"]
    assert study.questions[1].text == "What changes, from top to bottom?"
    assert "(2 methods × 20 directions + 10 decoys) × 5 tasks = 250 tasks" in words_of(page)
    assert re.search(r"a true difference in score of 0\.\d\d, from 0 to 1, would be found with 80% power", page.text)

    page = admin.post("/new/", FORM | fields | {"form": "concept", "concepts": "joy\r\n\r\nfear"})
    study = parse_study(page.context["text"], "it")
    assert (study.concepts, study.directions, study.decoys) == (["joy", "fear"], 2, 0)


def test_options_without_their_question_are_refused_and_unfolded(admin):
    page = admin.post("/new/", FORM | {"own_options": "warm; cold"})
    assert "Give the question that these options answer" in page.text
    assert re.search(r"<details open>\s*<summary>A question of your own", page.text)


def test_tasks_are_imported_with_their_settings_from_the_form_and_the_api(admin):
    text = "".join(json.dumps(line) + "\n" for line in shaped_lines(3, 2))
    more = 'questions = [{ name = "why", text = "Why?" }]'
    admin.post(
        "/new/import/",
        FORM | {"tasks": SimpleUploadedFile("t.jsonl", text.encode()), "levels": "0 1", "decoys": 2, "more": more},
    )
    body = {"study": f'name = "api"\nlevels = [0, 1]\ndecoys = 2\n{more}', "tasks": text}
    assert staff_api("admin").post("/api/v1/rounds/", body, content_type="application/json").status_code == 201
    found = [(round.rules.levels, round.tasks.count(), round.rules.questions[0].name) for round in Round.objects.all()]
    assert found == [([0, 1], 30, "why")] * 2


def test_a_model_that_was_typed_in_after_the_preview_does_not_start_unseen(admin):
    study = 'name = "s"\n[[models]]\nname = "m"\ncheckpoint = "starter:captions"'
    page = admin.post("/new/start/", {"study": study, "start": "", "previewed": "hf://lab/small"})
    assert ("The models have changed" in page.text, Round.objects.exists()) == (True, False)


def test_a_refusal_names_a_field_by_its_label(admin):
    sent = {"name": "trial", "annotators": 2, "answers_per_task": 3, "stop": "never", "reading": "paper", "seed": 0}
    sent |= {"attention_checks": 0, "directions": 2, "tasks_per_direction": 1, "methods": "pca"}
    page = admin.post("/new/", sent | {"checkpoint_1": "starter:captions"})
    assert "Answers per task: 3 answers need at least as many annotators" in page.text
