import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from annotation.models import Round
from tests.support.rounds import (
    SMALL_STUDY,
    generated_round,
    staff_api,
)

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
