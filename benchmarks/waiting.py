"""python -m benchmarks.waiting [TASKS ANSWERS_PER_TASK]: the longest that an answer waits while an admin works.

On `serve` with SQLite, six people answer in one round, ten times a second each, during each action on another.
"""

import json
import socket
import sqlite3
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.client import Client
from benchmarks.measuring import seconds, show
from tests.support.site import Site
from tests.support.tasks import task_lines, write_lines

PEOPLE = 6
PAUSE_SECONDS = 0.1


def longest_wait(site, tokens, work):
    finished = threading.Event()

    def keep_answering(token):
        client = Client(site.port, token)
        task = json.loads(client.send("/api/v1/rounds/other/next/"))["task"]
        longest = 0
        while not finished.wait(PAUSE_SECONDS):
            started = time.perf_counter()
            reply = client.send("/api/v1/rounds/other/answers/", body={"task": task["id"], "verdict": "no"})
            longest = max(longest, time.perf_counter() - started)
            task = json.loads(reply)["task"]
        return longest

    with ThreadPoolExecutor(len(tokens)) as pool:
        waits = pool.map(keep_answering, tokens)
        time.sleep(0.3)
        try:
            taken = seconds(work)
            time.sleep(0.3)
        finally:
            finished.set()
        return taken, max(waits)


def stall_connections(site, admin):
    download = "GET /api/v1/rounds/other/exports/tasks.jsonl HTTP/1.1\r\nHost: localhost\r\n"
    requests = ["GET /healthz HTTP/1.1\r\nHo", f"{download}Authorization: Bearer {admin}\r\n\r\n"] * 16
    with ExitStack() as connections:
        for request in requests:
            connections.enter_context(socket.create_connection(("127.0.0.1", site.port))).sendall(request.encode())
        time.sleep(10)


def let_people_have_answered(site):
    """A dry run refuses changes to its panel, and nobody could give a million answers within a benchmark."""
    with closing(sqlite3.connect(site.home / "latentjury.sqlite3", timeout=60)) as database, database:
        database.execute("UPDATE annotation_round SET simulated = 0, state = 'open' WHERE name = 'big-simulated'")


def actions(site, admin, answers_per_task):
    def call(path, **body):
        return lambda: Client(site.port, admin).send(f"/api/v1/rounds/{path}", body=body if "actions" in path else None)

    (site.folder / "panel.toml").write_text(
        f"answers_per_task = {answers_per_task}\nannotators = {12 * answers_per_task}"
    )
    someone = {"annotator": "annotator-01", "reason": "a benchmark"}
    yield "import", lambda: site.run("import_round", "big", "big.jsonl", "--study", "panel.toml")
    yield "simulate", call("big/actions/simulate/")
    yield "open", call("big/actions/open/")
    yield "leave", call("big/actions/leave/", **someone)
    yield "share", call("big/actions/share/")
    let_people_have_answered(site)
    yield "exclude", call("big-simulated/actions/exclude/", **someone)
    yield "readmit", call("big-simulated/actions/readmit/", **someone)
    yield "the panel", call("big-simulated/panel/")
    yield "the tables", call("big-simulated/tables/")
    yield "the bundle", call("big-simulated/exports/bundle.zip")
    yield "backup", lambda: site.run("backup", "site.zip")
    yield "delete", call("big-simulated/actions/delete/", name="big-simulated")
    yield "32 stalled connections", lambda: stall_connections(site, admin)


def main(tasks=200_000, answers_per_task=5):
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        site.import_tasks(PEOPLE, "other", directions=6000)
        write_lines(site.folder / "big.jsonl", task_lines(directions=tasks // 10))
        tokens = [person["token"] for person in site.invite("other")]
        admin = site.run("add_user", "bench", "--role", "admin", "--token").strip()
        site.serve("--no-worker")
        show("action", "takes", "the longest answer")
        for name, work in actions(site, admin, answers_per_task):
            taken, longest = longest_wait(site, tokens, work)
            show(name, f"{taken:.1f} s", f"{1000 * longest:.0f} ms")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
