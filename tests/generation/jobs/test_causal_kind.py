import json
from functools import partial

import numpy as np
import pytest
import torch
from django.core.management import call_command
from safetensors.torch import save_file

from annotation.errors import Refused
from annotation.protocol.methods import METHODS
from annotation.protocol.study import parse_study
from annotation.rounds.opening import open_round
from generation.causal import load
from generation.inputs.checkpoints import STARTER
from generation.jobs.planning import create_round
from generation.jobs.steps import explore_direction
from generation.review import review
from tests.support.language_models import WIDTH
from tests.support.rounds import (
    api_of,
    browser_of,
    exported,
    exported_rows,
    generated_round,
    person,
    ready_round,
    steered_round,
    words_of,
)

pytestmark = pytest.mark.django_db


def lines_of(round):
    return [json.loads(line) for line in exported(round, "tasks.jsonl").splitlines()]


def test_every_method_gives_tasks_at_the_same_divergence(small_lm):
    round = steered_round(small_lm, methods=list(METHODS), directions=1)
    assert (round.state, round.tasks.count()) == ("ready", 30)
    assert list(round.directions.values_list("divergence", flat=True)) == pytest.approx([0.5] * 6, rel=0.1)
    assert len(set(round.directions.values_list("magnitude", flat=True))) > 3
    hidden = set(round.pools.get().sentences[-8:])
    for task in round.tasks.all():
        assert len(set(task.prompts) - hidden) == 5


def test_a_task_holds_what_the_model_writes_under_its_recorded_shift(small_lm):
    round = steered_round(small_lm, decoding="greedy", model={"layer": 0})
    task = round.tasks.select_related("direction").first()
    shift = task.direction.magnitude * np.frombuffer(task.direction.vector, "<f4")
    lm = load(small_lm, layer=0, precision="float32")
    written = lm.continuations(task.prompts[:1] * 5, np.outer([-1, -0.5, 0, 0.5, 1], shift), max_tokens=6)
    expected = [
        text.replace("\0", "\ufffd").rstrip("\ufffd") + "…" if is_cut_off else text for text, is_cut_off in written
    ]
    assert task.sentences[0] == expected == explore_direction(task.direction, task.prompts[0], None)[4:13:2]


def test_the_review_and_the_methods_say_where_and_how_hard_the_model_was_steered(admin, small_lm):
    round = steered_round(small_lm, magnitude={"pca": "auto", "random": 3})
    page = words_of(admin.get("/rounds/steered/"))
    assert "1 of 0–2 ( model.layers.1 )" in page
    assert "Perplexity at −2 / −1 / 0 / +1 / +2" in page
    methods = exported(round, "methods.md")
    assert "at the output of block 1 of 0 to 2 (model.layers.1)" in methods
    assert "at every position of the prompt and of the continuation except the sequence's first" in methods
    assert "m was fixed at 3 for zebra, Random" in methods
    assert "temperature 0.7" in methods
    assert str(small_lm.parent) not in methods + exported(round, "provenance.json") + exported(round, "study.toml")
    for address in ("report/", "directions/", f"directions/{round.directions.first().pk}/", "explore/"):
        assert admin.get(f"/rounds/steered/{address}").status_code == 200


def test_the_review_warns_where_text_breaks(small_lm):
    round = steered_round(small_lm)
    round.directions.update(perplexities=[9, 5, 5, 6, None])
    round.directions.filter(method="pca", number=2).update(perplexities=[90, 9, 5, 6, 7])
    assert [warning[:46] for warning in review(round).warnings if "break" in warning] == [
        "zebra, pca: the text may break in direction 2,"
    ]


def test_a_few_own_prompts_are_all_shown_and_long_ones_are_counted(small_lm, tmp_path):
    prompts = ["def f():\n    return", *(f"Prompt {number} says" for number in range(4))]
    (tmp_path / "p.jsonl").write_text("\n".join(json.dumps({"prompt": text}) for text in [*prompts, "zq " * 90]))
    (tmp_path / "c.txt").write_text("\n".join(f"Text {number}" for number in range(20)))
    round = steered_round(small_lm, tmp_path, {"prompts": "p.jsonl", "corpus": "c.txt", "chat": True})
    assert set(round.tasks.first().prompts) == set(prompts)
    assert "zebra: 1 prompt was too long, and skipped." in review(round).warnings
    assert "20 texts of a corpus" in exported(round, "methods.md")


def test_features_and_pairs_keep_their_labels_through_an_export_and_an_import(admin, small_lm, tmp_path):
    (tmp_path / "layers.0").mkdir()
    save_file({"W_dec": torch.randn(40, WIDTH).bfloat16()}, tmp_path / "layers.0/sae.safetensors")
    (tmp_path / "pairs.csv").write_text("concept,positive,negative\njoy,A good day,A bad day\n")
    vectors = {"features": {"file": "layers.0/", "rows": [0, 17]}, "contrast": {"pairs": "pairs.csv"}}
    round = steered_round(small_lm, tmp_path, {"vectors": vectors}, methods=list(vectors), directions=3)
    assert round.provenance.models["zebra"].layer == 0
    good, bad = load(small_lm, layer=0, precision="float32").represent(["A good day", "A bad day"])
    stored = np.frombuffer(round.directions.get(method="contrast").vector, "<f4")
    assert stored == pytest.approx((good - bad) / (good - bad).norm(), abs=1e-4)
    assert "2 by features and 1 by contrast" in exported(round, "methods.md")

    again = ready_round(lines_of(round))
    assert (again.rules.continuations, again.rules.mark_changes) == (True, False)
    for found in (round, again):
        assert [line["label"] for line in lines_of(found)[::5]] == ["joy", 0, 17]
        assert [row["label"] for row in exported_rows(found, "directions.csv")] == ["joy", "0", "17"]
        assert "features · 1 ( 0 )" in words_of(admin.get(f"/rounds/{found.name}/directions/"))
    assert [line["prompts"] for line in lines_of(again)] == [line["prompts"] for line in lines_of(round)]


def test_annotators_get_prompts_with_an_instruction_practice_and_checks_that_fit(small_lm):
    round = steered_round(small_lm, practice=True, attention_checks=1)
    open_round(round, actor="test")
    assert all(len(task.prompts) == 5 for task in round.tasks.known())
    assert len(api_of(person(round)).get("/api/v1/rounds/steered/next/").json()["task"]["prompts"]) == 5
    browser = browser_of(person(round))
    page = browser.get("/judge/steered/").text
    assert (page.count('class="opening"'), "<mark>" in page) == (5, False)
    instruction = words_of(browser.get("/judge/steered/instruction/"))
    assert "The wording always varies" in instruction
    assert "offensive" in instruction


def test_the_same_study_resumes_and_so_does_its_export(small_lm):
    round = steered_round(small_lm)
    assert steered_round(small_lm) == round
    text = exported(round, "study.toml").replace(f'"{small_lm.name}"', f'"{small_lm}"')
    assert create_round(parse_study(text, "it"), folder=small_lm, actor="test") == round


@pytest.mark.parametrize(
    ("model", "changes", "message"),
    [
        ({"layer": 3}, {}, r"models\[1\]\.layer: The model has the layers 0 to 2"),
        ({"prompts": "few.txt"}, {}, r"models\[1\]\.prompts: few\.txt has 1 distinct prompts"),
        ({"vectors": {"own": "v.npy"}}, {"methods": ["own"]}, r"vectors\.own: .* width 3, and the model's width is 32"),
        ({}, {"directions": 33, "corpus_sentences": 99}, "33 is more than the 32"),
    ],
)
def test_a_faulty_study_is_refused_before_any_work(small_lm, tmp_path, model, changes, message):
    (tmp_path / "few.txt").write_text("Once\n")
    np.save(tmp_path / "v.npy", np.ones(3))
    with pytest.raises(Refused, match=message):
        steered_round(small_lm, tmp_path, model, **changes)


def test_kinds_of_model_and_their_settings_do_not_mix(small_lm):
    vae = {"name": "a", "checkpoint": "starter:captions"}
    with pytest.raises(Refused, match="cannot have both"):
        generated_round(small_lm, models=[vae, {"name": "b", "checkpoint": "."}])
    with pytest.raises(Refused, match=r"models\[1\]\.layer: this applies only to a causal"):
        generated_round(models=[vae | {"layer": 0}])


def test_the_explorers_command_prints_a_line_for_each_stop(small_lm, capsys):
    steered_round(small_lm)
    call_command("explore", "steered", "zebra", "pca", 1, "The hotel was")
    assert capsys.readouterr().out.count("\n") == 17


def test_there_are_a_hundred_bundled_prompts_of_each_kind():
    for name in ("openings.txt", "requests.txt"):
        assert len(set((STARTER / name).read_text().splitlines())) >= 100


@pytest.mark.parametrize("changed", ["mine.npy", "pairs.csv", "prompts.txt"])
def test_the_same_study_with_a_changed_file_is_refused(small_lm, tmp_path, changed):
    np.save(tmp_path / "mine.npy", np.eye(3, WIDTH))
    (tmp_path / "pairs.csv").write_text("concept,positive,negative\njoy,Good,Bad\nsize,Big,Small\nage,Old,New\n")
    (tmp_path / "prompts.txt").write_text("".join(f"Prompt {number}\n" for number in range(20)))
    model = {"prompts": "prompts.txt", "vectors": {"mine": "mine.npy", "contrast": {"pairs": "pairs.csv"}}}
    again = partial(steered_round, small_lm, tmp_path, model, methods=["mine", "contrast"])
    round = again()
    assert sum("its file has 1 more direction" in warning for warning in review(round).warnings) == 2
    assert "The pairs were of 2 concepts (joy; size), with 1 for each." in exported(round, "methods.md")
    assert again() == round
    with (tmp_path / changed).open("a") as file:
        file.write("\n")
    with pytest.raises(Refused, match=f"{changed} has changed since"):
        again()


def test_a_damaged_prompt_is_counted_and_a_missing_column_is_named(small_lm, tmp_path):
    lines = [json.dumps({"prompt": f"Prompt {number}"}) for number in range(20)]
    (tmp_path / "prompts.jsonl").write_text("\n".join([*lines, '{"prompt": "Last",}']))
    round = steered_round(small_lm, tmp_path, {"prompts": "prompts.jsonl"})
    assert any("skipped 1 line of its prompts" in warning for warning in review(round).warnings)
    (tmp_path / "prompts.csv").write_text("id,question\n1,Why?\n")
    with pytest.raises(Refused, match="column or key named prompt or text"):
        steered_round(small_lm, tmp_path, {"prompts": "prompts.csv"}, name="other")
