from datetime import timedelta

import numpy as np
import pytest
import safetensors.numpy
from django.core.management import call_command
from django.utils import timezone

from analysis.exports import Export
from analysis.rows import results_of
from annotation.errors import Conflict
from annotation.models import Task
from annotation.protocol.study import Study
from generation.jobs import explorer, queue
from generation.jobs.planning import cancel_generation, create_round, retry_generation
from generation.jobs.status import generation_status, review
from generation.jobs.steps import run_job
from generation.jobs.worker import run_waiting_jobs
from generation.latent import Vae, explore, load
from generation.method.shifting import passes_filter
from generation.models import Job, Worker
from tests.support.rounds import SMALL_STUDY, generated_round, staff_api

pytestmark = pytest.mark.django_db


def tasks_of(round):
    order = ("direction__method", "direction__number", "number")
    return list(round.tasks.order_by(*order).values_list(*order, "sentences"))


def queued_round(**changes):
    return create_round(Study(**SMALL_STUDY | changes), actor="test")


def test_a_round_has_five_filtered_tasks_for_each_direction_around_shared_middles():
    round = generated_round(magnitude="auto")
    pool = round.pools.get()
    assert (round.state, round.tasks.count()) == ("ready", 20)
    for *_, sentences in tasks_of(round):
        assert all(passes_filter(versions) and len(versions) == 5 for versions in sentences)
        middles = {versions[2] for versions in sentences}
        assert len(middles) == 5
        assert middles <= set(pool.middles[:-60])
    assert [cell["magnitude"]["automatic"] for cell in review(round).methods] == [True, True]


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


def test_a_job_that_runs_twice_stores_once():
    expected = tasks_of(generated_round(name="undisturbed"))
    round = queued_round()
    while slow := queue.claim_next():
        Job.objects.filter(pk=slow.pk).update(heartbeat_at=timezone.now() - timedelta(minutes=5))
        queue.sweep()
        fresh = queue.claim_next()
        assert (fresh.pk, fresh.attempt) == (slow.pk, 2)
        for job in (slow, fresh, slow):
            run_job(job, "cpu", lambda _: None)
    assert tasks_of(round) == expected


def test_a_job_that_always_crashes_fails_with_its_cause_and_other_rounds_go_on(admin, monkeypatch):
    def crashing(job, *rest):
        return 1 / 0 if job.round.name == "doomed" else run_job(job, *rest)

    monkeypatch.setattr("generation.jobs.steps.run_job", crashing)
    doomed = queued_round(name="doomed")
    assert generated_round().state == "ready"
    assert doomed.jobs.get(state="failed").attempt == 3
    assert "zebra: encoding the corpus: ZeroDivisionError: division by zero" in admin.get("/rounds/doomed/").text
    assert '<span class="badge failed">' in admin.get("/rounds/doomed/").text
    assert doomed.events.latest("pk").text == "Gave up on zebra: encoding the corpus."
    monkeypatch.undo()
    admin.post("/rounds/doomed/actions/retry/")
    run_waiting_jobs()
    assert generation_status(doomed).state == "finished"


def test_cancelling_stops_even_a_running_job_and_retrying_carries_on(admin):
    round = queued_round()
    assert "No worker is running" in admin.get("/rounds/small/").text
    running = queue.claim_next()
    cancel_generation(round, actor="test")
    run_job(running, "cpu", lambda _: None)
    run_waiting_jobs()
    assert (generation_status(round).state, round.directions.count()) == ("cancelled", 0)
    retry_generation(round, actor="test")
    run_waiting_jobs()
    assert Task.objects.count() == 20


def test_the_same_study_resumes_and_another_under_its_name_is_refused():
    round = queued_round()
    assert (queued_round(), Job.objects.count()) == (round, 5)
    with pytest.raises(Conflict, match="differs in seed"):
        queued_round(seed=1)


def test_a_model_that_cannot_reconstruct_is_flagged_for_review(admin, tmp_path):
    (tmp_path / "odd.txt").write_text("\n".join(f"Zq{n} xv{n * 7} kj{n}?" for n in range(40)) + "\n\n" + "long " * 99)
    generated_round(tmp_path, models=[{**SMALL_STUDY["models"][0], "corpus": "odd.txt"}])
    page = admin.get("/rounds/small/").text
    assert "zebra reconstructs only 0%" in page
    assert ">1 / 1<" in page


def test_the_explorer_needs_a_worker_goes_ahead_of_generation_and_matches_the_command(admin, capsys):
    round = generated_round()
    direction, address = (
        round.directions.get(method="pca", number=2),
        "/rounds/small/explore/?direction=2&sentence=A+man+runs.",
    )
    assert "No worker is running" in admin.get(address).text
    Worker.objects.create(name="test")
    queued_round(name="waiting")
    assert explorer.versions_along(direction, "A man runs.", wait_seconds=0) is None
    first = queue.claim_next()
    assert first.kind == "explore"
    run_job(first, "cpu", lambda _: None)
    versions = explorer.versions_along(direction, "A man runs.", wait_seconds=0)
    assert versions[explorer.STOPS.index(0)] == "a man runs."
    assert "<mark>" in admin.get(address).text
    call_command("explore", "small", "zebra", "pca", "2", "A man runs.")
    assert [line[6:] for line in capsys.readouterr().out.splitlines()] == versions
    vector = safetensors.numpy.load(b"".join(Export(round).content("vectors.safetensors")))["zebra/pca"][1]
    options = {"top_p": 0.9, "seed": direction.seeds["decoding"], "max_tokens": 24}
    shifts = [10 * stop for stop in explorer.STOPS]
    assert explore(load("starter:captions"), "A man runs.", vector, shifts, **options) == versions


@pytest.mark.parametrize("filling", [b"\0", b"\xff"])
def test_a_damaged_cache_is_computed_again(settings, filling):
    first = tasks_of(generated_round())
    for path in (settings.HOME / "cache").glob("*.npy"):
        content = path.read_bytes()
        path.write_bytes(content[:1000] + filling * 100_000 + content[101_000:])
    assert tasks_of(generated_round(name="again")) == first


def test_a_jobs_error_is_for_admins_alone():
    queued_round().jobs.update(state="failed", error="/home/ada/model is gone")
    seen = {role: "/home/ada" in staff_api(role).get("/api/v1/rounds/small/").text for role in ("admin", "researcher")}
    assert seen == {"admin": True, "researcher": False}
