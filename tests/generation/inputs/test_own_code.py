import pytest

from annotation.errors import Refused
from annotation.models import Round
from generation.jobs.steps import explore_direction
from tests.support.rounds import exported, generated_round, staff_api

pytestmark = pytest.mark.django_db

WRAPPER = """
import torch
from generation.latent import load as load_vae

class Mine:
    vae = load_vae("starter:captions", precision="float32")

    def encode(self, texts):
        return self.vae.encode(texts).double().numpy()

    def decode(self, latents):
        assert latents.dtype == torch.float32
        return [MARK + text for text in self.vae.decode(latents, max_tokens=16)]

def load():
    return Mine()
"""
MODELS = [{"name": "mine", "checkpoint": "python:my_package.my_module:load"}]


def write_module(folder, text):
    (folder / "my_package").mkdir(parents=True)
    (folder / "my_package/my_module.py").write_text(text)
    return folder


def test_any_object_with_encode_and_decode_gets_a_whole_round(tmp_path):
    for mark in "AB":  # two studies whose modules have one name
        folder = write_module(tmp_path / mark, f"MARK = {mark!r}" + WRAPPER)
        round = generated_round(folder, name=mark, models=MODELS)
        assert (round.state, round.tasks.count()) == ("ready", 20)
        assert round.tasks.first().sentences[0][0].startswith(mark)
    assert explore_direction(round.directions.first(), "A man runs.", None)[8] == "Ba man runs."
    methods = exported(round, "methods.md")
    assert "the own decoder of mine, whose sampling is not recorded" in methods
    assert "nucleus" not in methods


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("def load(): return 1", "must return an object with encode and decode"),
        ("def load(): raise KeyError('weights')", "failed with KeyError: 'weights'"),
        (WRAPPER.replace(".double().numpy()", "[0]"), "encode must return a row"),
        (WRAPPER.replace("MARK + text", "None"), "decode must return a string"),
    ],
    ids=range(4),
)
def test_a_faulty_object_fails_its_round_with_the_cause(tmp_path, code, message):
    round = generated_round(write_module(tmp_path, code), models=MODELS)
    assert message in round.jobs.get(state="failed").error


def test_a_missing_module_is_refused_at_once(tmp_path):
    with pytest.raises(Refused, match="No module named 'my_package'"):
        generated_round(tmp_path, models=MODELS)


def test_pages_and_the_api_refuse_code_also_in_a_copy(admin, tmp_path):
    generated_round(write_module(tmp_path, "MARK = ''" + WRAPPER), models=MODELS)
    same = exported(Round.objects.get(), "study.toml")
    other = same.replace('"small"', '"other"')
    api = staff_api("admin")
    for response in (
        admin.get("/rounds/small/copy/"),
        admin.post("/new/start/", {"study": other, "start": ""}),
        *(api.post("/api/v1/rounds/", {"study": text}, content_type="application/json") for text in (same, other)),
    ):
        assert (response.status_code, "runs code" in response.text) == (400, True)
    assert Round.objects.count() == 1
