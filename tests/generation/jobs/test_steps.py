import numpy as np
import pytest

from analysis.rows import results_of
from annotation.protocol.shape import PAPER_SHAPE
from generation.latent import Vae
from generation.review import review
from tests.support.rounds import SMALL_STUDY, generated_round, words_of

pytestmark = pytest.mark.django_db


def tasks_of(round):
    order = ("direction__method", "direction__number", "number")
    return list(round.tasks.order_by(*order).values_list(*order, "sentences"))


def test_a_round_has_five_filtered_tasks_for_each_direction_around_shared_middles():
    round = generated_round(magnitude="auto")
    pool = round.pools.get()
    assert (round.state, round.tasks.count()) == ("ready", 20)
    for *_, sentences in tasks_of(round):
        assert all(PAPER_SHAPE.passes_filter(versions) and len(versions) == 5 for versions in sentences)
        middles = {versions[2] for versions in sentences}
        assert len(middles) == 5
        assert middles <= set(pool.middles[:-60])
    assert [cell.magnitude.automatic for cell in review(round).methods] == [True, True]


def test_the_seed_alone_decides_the_tasks_and_a_corpus_is_encoded_once(monkeypatch):
    first = tasks_of(generated_round())
    assert tasks_of(generated_round(name="reseeded", seed=1)) != first
    encoded, encode = [], Vae.encode
    monkeypatch.setattr(Vae, "encode", lambda vae, sentences: encoded.append(len(sentences)) or encode(vae, sentences))
    assert tasks_of(generated_round(name="again")) == first
    assert SMALL_STUDY["corpus_sentences"] not in encoded


def test_a_direction_that_changes_nothing_has_no_tasks_and_stays_in_the_denominator():
    round = generated_round(magnitude={"pca": 20, "random": 0.0001})
    assert list(round.directions.filter(no_effect=True).values_list("method", "tried")) == [("random", 18)] * 2
    assert results_of(round).table1[["count", "directions"]].values.tolist() == [[0, 2], [0, 0]]
    assert "2 directions have no tasks" in " ".join(review(round).warnings)


@pytest.mark.parametrize(("rung", "warning"), [(0.001, "even the largest"), (30, "even the smallest")])
def test_a_magnitude_at_either_end_of_the_ladder_is_pointed_out(monkeypatch, rung, warning):
    monkeypatch.setattr("generation.method.shifting.LADDER", (rung, 2 * rung))
    warnings = review(generated_round(magnitude="auto", methods=["pca"], directions=1)).warnings
    assert [found[len("zebra, pca: ") :].partition(" magnitude")[0] for found in warnings if "even the" in found] == [
        warning
    ]


def test_own_vectors_are_judged_beside_pca(tmp_path):
    pca = generated_round(methods=["pca"], decoding="greedy")
    np.save(tmp_path / "v.npy", [3 * np.frombuffer(found.vector, "<f4") for found in pca.directions.order_by("number")])
    model = {**SMALL_STUDY["models"][0], "vectors": {"mine": "v.npy"}}
    mine = generated_round(tmp_path, name="own", methods=["mine", "ica"], models=[model], decoding="greedy")
    variances = [
        list(round.directions.filter(method=method).order_by("number").values_list("explained_variance", flat=True))
        for round, method in ((pca, "pca"), (mine, "mine"))
    ]
    assert variances[0] == pytest.approx(variances[1])
    assert mine.tasks.filter(direction__method="mine").count() == 10


def test_a_model_that_cannot_reconstruct_is_flagged_for_review(admin, tmp_path):
    (tmp_path / "odd.txt").write_text("\n".join(f"Zq{n} xv{n * 7} kj{n}?" for n in range(40)) + "\n\n" + "long " * 99)
    generated_round(tmp_path, models=[{**SMALL_STUDY["models"][0], "corpus": "odd.txt"}])
    page = words_of(admin.get("/rounds/small/"))
    assert "zebra reconstructs only 0%" in page
    assert " 1 / 1 " in page


@pytest.mark.parametrize("filling", [b"\0", b"\xff"])
def test_a_damaged_cache_is_computed_again(settings, filling):
    first = tasks_of(generated_round())
    for path in (settings.HOME / "cache").glob("*.npy"):
        content = path.read_bytes()
        path.write_bytes(content[:1000] + filling * 100_000 + content[101_000:])
    assert tasks_of(generated_round(name="again")) == first
