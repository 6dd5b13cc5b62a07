"""Real processes are killed, frozen and starved here, and nothing may be lost."""

import csv
import http.client
import io
import json
import re
import resource
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import psycopg
import pytest
from celery import Celery

from tests.support import servers
from tests.support.rounds import SMALL_STUDY
from tests.support.site import Site, wait_until

STUDY = SMALL_STUDY | {"magnitude": "auto"}
# One thread each, so that two workers do not fight over the cores, and all runs round alike.
QUICK = {"LATENTJURY_WORKER_SILENCE": "3", "OMP_NUM_THREADS": "1"}


def query(site, statement):
    url = site.env.get("DATABASE_URL")
    with closing(psycopg.connect(url) if url else sqlite3.connect(site.home / "latentjury.sqlite3")) as connection:
        return connection.execute(statement).fetchall()


def finished_tasks(site):
    wait_until(lambda: query(site, "SELECT 1 FROM annotation_round WHERE name = 'small' AND state = 'ready'"))
    return [json.loads(line) | {"id": None} for line in site.exported("small", "tasks.jsonl").splitlines()]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("undisturbed"), **QUICK) as site:
        site.run("create_round", site.study_file(STUDY), "--wait")
        return finished_tasks(site)


def test_a_worker_killed_in_a_job_is_replaced_and_the_round_finishes_by_itself(site, undisturbed):
    site.env |= QUICK
    serve = site.serve()
    site.run("create_round", site.study_file(STUDY))
    (worker,) = (process for process in site.family(serve) if "worker" in process.cmdline())
    wait_until(lambda: query(site, "SELECT 1 FROM generation_job WHERE state = 'running' AND kind <> 'prepare'"))
    worker.kill()
    assert finished_tasks(site) == undisturbed
    assert query(site, "SELECT MAX(attempt) FROM generation_job") == [(2,)]
    serve.kill()
    wait_until(lambda: not site.family(serve), 15)


def test_two_workers_and_repeated_messages_neither_repeat_nor_lose_work(site, undisturbed):
    site.env |= {"OMP_NUM_THREADS": "1"}
    site.run("create_round", site.study_file(STUDY))
    for message in list((site.home / "queue").glob("*.msg")):
        for copy in range(3):
            message.with_name(f"{copy}{message.name}").write_bytes(message.read_bytes())
    workers = [site.start("worker", "--device", "cpu") for _ in range(2)]
    assert finished_tasks(site) == undisturbed
    assert query(site, "SELECT DISTINCT attempt FROM generation_job") == [(1,)]
    assert [worker.poll() for worker in workers] == [None, None]


def test_annotators_never_notice_redis_and_generation_outlasts_it(site, undisturbed):
    with servers.Redis() as redis:
        site.env |= {**QUICK, "REDIS_URL": redis.url}
        site.import_tasks()
        site.serve()
        token = site.invite()[0]["token"]
        wait_until(lambda: query(site, "SELECT 1 FROM generation_worker"))

        redis.process.send_signal(signal.SIGSTOP)
        assert site.answer(token, site.next_task(token))[0] == 200
        assert "is queued" in site.run("create_round", site.study_file(STUDY))
        redis.stop()
        assert site.answer(token, site.next_task(token))[0] == 200
        redis.start()
        assert finished_tasks(site) == undisturbed
        assert not (site.home / "queue").exists()


def test_another_programs_celery_queue_is_left_alone(site):
    with servers.Redis() as redis, Celery(broker=redis.url, set_as_current=False) as other:
        other.send_task("their.task")
        site.env |= {"REDIS_URL": redis.url, "CELERY_BROKER_URL": redis.url.removesuffix("0") + "1"}
        site.run("create_round", site.study_file(SMALL_STUDY), "--wait")
        with other.connection() as connection:
            assert connection.default_channel.client.llen("celery") == 1
            assert list(connection.default_channel.client.info("keyspace")) == ["db0"]


def test_every_acknowledged_answer_outlives_kill_9_of_the_site(site):
    site.import_tasks(annotators=6, directions=100)
    serve, acknowledged = site.serve("--no-worker"), []

    def work(token):
        task = site.next_task(token)
        with suppress(OSError, http.client.HTTPException):
            while task:
                _, reply = site.answer(token, task)
                acknowledged.append(task["id"])
                task = reply["task"]
        return token, task

    with ThreadPoolExecutor(6) as pool:
        interrupted = pool.map(work, [person["token"] for person in site.invite()])
        wait_until(lambda: len(acknowledged) > 100)
        site.kill(serve)
    stored = "SELECT key FROM annotation_answer JOIN annotation_task ON annotation_task.id = task_id"
    assert set(acknowledged) <= {key for (key,) in query(site, stored)}
    site.serve("--no-worker")
    for token, task in interrupted:
        assert site.answer(token, task)[0] == 200
        acknowledged.append(task["id"])
    assert sorted(acknowledged) == sorted(key for (key,) in query(site, stored))


def test_a_restart_of_postgresql_gives_a_clear_error_and_a_retry_succeeds(tmp_path):
    with servers.postgres() as postgres, Site(tmp_path, DATABASE_URL=postgres.url, **QUICK) as site:
        site.import_tasks()
        site.serve()
        token = site.invite()[0]["token"]
        task = site.next_task(token)
        wait_until(lambda: query(site, "SELECT 1 FROM generation_worker"))
        postgres.stop()
        status, reply = site.answer(token, task)
        assert (status, site.request("GET", "/healthz")[0]) == (503, 503)
        assert "nothing was saved" in reply["detail"]
        assert re.fullmatch(r"CommandError: The database cannot be used: .*\n", site.attempt("invite", "trial").stderr)
        postgres.start()
        assert [site.answer(token, task)[1]["done"] for _ in range(8)] == [1] * 8
        site.run("create_round", site.study_file(SMALL_STUDY))
        assert len(finished_tasks(site)) == 20


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
def test_a_disk_that_takes_no_more_gives_a_clear_error_and_a_retry_succeeds(tmp_path):
    with Site(tmp_path) as site:
        site.import_tasks()
        serve = site.serve("--no-worker")
        token = site.invite()[0]["token"]
        task = site.next_task(token)

        def limit_files_to(size):
            for process in site.family(serve):
                resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

        limit_files_to(1)
        status, reply = site.answer(token, task)
        assert (status, "nothing was saved" in reply["detail"]) == (503, True)
        limit_files_to(resource.RLIM_INFINITY)
        assert site.answer(token, task)[1]["done"] == 1


def test_simultaneous_submits_hand_overs_and_closing_leave_no_surplus(site):
    site.import_tasks(annotators=8, directions=25, options=["--stop", "lead"])
    site.serve("--no-worker")
    panel, admin = site.invite(), site.run("add_user", "boss", "--role", "admin", "--token").strip()
    statuses = []

    def work(token):
        while task := site.next_task(token):
            statuses.append(
                site.answer(token, task, verdict=["no", "yes"][task["id"] < "8"], category="insert_word")[0]
            )

    def order(action, **details):
        return site.request("POST", f"/api/v1/rounds/trial/actions/{action}/", admin, details)[0]

    with ThreadPoolExecutor(16) as pool:
        working = pool.map(work, [person["token"] for person in panel] * 2)  # two tabs each
        wait_until(lambda: len(statuses) > 10)
        assert [order("leave", annotator="annotator-01"), order("share")] == [200, 200]
        assert [order("exclude", annotator="annotator-02", reason="fast"), order("share"), order("close")] == [200] * 3
        at_closing = query(site, "SELECT COUNT(*) FROM annotation_answer")
        list(working)
    assert set(statuses) <= {200, 400, 409}
    assert query(site, "SELECT COUNT(*) FROM annotation_answer") == at_closing
    rows = [row for row in csv.DictReader(io.StringIO(site.exported("trial", "answers.csv"))) if row["annotator"]]
    for unique in ("task", "annotator"):
        assert len({(row["method"], row["direction"], row[unique]) for row in rows}) == len(rows)
    assert query(site, "SELECT COUNT(*) FROM annotation_assignment WHERE status = 'answered'") == [(len(rows),)]


def test_simultaneous_arrivals_take_each_seat_once(site):
    (site.folder / "panel.toml").write_text('crowd = {completion_code = "X"}')
    site.import_tasks(annotators=5, options=["--study", "panel.toml"])
    site.serve("--no-worker")
    link = "/crowd/" + site.invite()[0]["link"].split("/crowd/")[1]
    with ThreadPoolExecutor(16) as pool:
        statuses = list(pool.map(lambda n: site.request("GET", f"{link}?PROLIFIC_PID=p{n // 2}")[0], range(16)))
    assert sorted(statuses) == [302] * 10 + [409] * 6
    assert query(site, "SELECT COUNT(*), COUNT(DISTINCT annotator_id) FROM annotation_seat") == [(5, 5)]
