from datetime import timedelta

import pytest
from django.utils import timezone

from annotation.errors import Conflict
from annotation.models import Task
from annotation.protocol.rules import Wording
from annotation.protocol.study import Study
from annotation.rounds.lifecycle import edit_wording
from generation.jobs import queue
from generation.jobs.planning import cancel_generation, create_round, retry_generation
from generation.jobs.status import generation_status
from generation.jobs.steps import run_job
from generation.jobs.worker import run_waiting_jobs
from generation.models import Job
from tests.support.rounds import SMALL_STUDY, generated_round, staff_api

pytestmark = pytest.mark.django_db


def tasks_of(round):
    order = ("direction__method", "direction__number", "number")
    return list(round.tasks.order_by(*order).values_list(*order, "sentences"))


def queued_round(**changes):
    return create_round(Study(**SMALL_STUDY | changes), actor="test")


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


def test_a_jobs_error_is_for_admins_alone():
    queued_round().jobs.update(state="failed", error="/home/ada/model is gone")
    seen = {role: "/home/ada" in staff_api(role).get("/api/v1/rounds/small/").text for role in ("admin", "researcher")}
    assert seen == {"admin": True, "researcher": False}


def test_a_study_still_resumes_its_round_after_the_wording_was_edited():
    round = queued_round()
    edit_wording(round, Wording(instruction="Edited.", categories=["Tense"]), actor="test")
    assert queued_round().rules.category_names == ["Tense"]
    with pytest.raises(Conflict, match="differs in instruction"):
        queued_round(instruction="Another.")
