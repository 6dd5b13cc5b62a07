"""python -m benchmarks.load: answers a second from annotators who never pause, beside Potato.

`serve` runs as it does by default. With $TEST_DATABASE_URL, the same runs follow on PostgreSQL.
"""

import json
import os
import re
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.client import Client
from benchmarks.measuring import show
from benchmarks.potato import NAMES, potato
from tests.support.site import Site, fresh_database

MOST_SECONDS = 5
ANSWER = {"verdict": "partial", "category": "insert_word", "reason": "few_sentences"}


def through_potato(port, name):
    client = Client(port)
    client.send("/register", form={"email": name, "pass": "a long password", "action": "signup"})
    page = client.send("/annotate")
    while found := re.search(r'name="instance_id"[^>]* value="(\d+)"', page):
        yield client
        saved = client.send("/updateinstance", body={"instance_id": found[1], "annotations": {"verdict:no": "no"}})
        assert json.loads(saved)["status"] == "success"
        client.send(
            "/annotate", body={"action": "next_instance", "instance_id": found[1]}, headers={"X-Potato-Navigation": "1"}
        )
        page = client.send("/annotate")
    yield client


def through_the_api(port, round, person):
    client = Client(port, person["token"])
    task = json.loads(client.send(f"/api/v1/rounds/{round}/next/"))["task"]
    while task:
        yield client
        task = json.loads(client.send(f"/api/v1/rounds/{round}/answers/", body={"task": task["id"], **ANSWER}))["task"]
    yield client


def through_the_pages(port, round, person, script=True):
    client = Client(port)
    client.send(urlsplit(person["link"]).path)
    page = client.send(f"/judge/{round}/")
    while found := re.search(r'action="([^"]+)"\s+id="answer".*?value="(\w+)"', page, re.DOTALL):
        yield client
        page = client.send(
            found[1], form={"csrfmiddlewaretoken": found[2], **ANSWER}, headers={"X-Fragment": "1"} if script else {}
        )
    yield client


def without_a_script(port, round, person):
    return through_the_pages(port, round, person, script=False)


def drive(annotators, most_seconds=MOST_SECONDS):
    """Answers a second, and the 95th percentile in milliseconds. Each step of an annotator is one answer."""
    for annotator in annotators:
        next(annotator).connection.close()
    started = time.perf_counter()

    def work(annotator):
        moments = [time.perf_counter()]
        while moments[-1] - started < most_seconds and next(annotator, None):
            moments.append(time.perf_counter())
        return [after - before for before, after in pairwise(moments)]

    with ThreadPoolExecutor(len(annotators)) as pool:
        waits = [wait for waits in pool.map(work, annotators) for wait in waits]
    return len(waits) / (time.perf_counter() - started), 1000 * statistics.quantiles(waits, n=20)[-1]


def measure(site, database, potato_rate):
    ways = (through_the_api, through_the_pages, without_a_script)
    for name, annotators in (("large", 12), ("crowded", 200)):
        site.import_tasks(annotators, name, directions=10_000 if name == "large" else 2000)
    panels = {name: site.invite(name) for name in ("large", "crowded")}
    for name in (f"small-{way.__name__}-{run}" for way in ways for run in range(3)):
        site.import_tasks(12, name, directions=90)
        panels[name] = site.invite(name)
    serve = site.serve()
    time.sleep(6)  # the worker is importing torch

    def run(way, round, most_seconds=MOST_SECONDS):
        return drive([way(site.port, round, person) for person in panels[round]], most_seconds)

    for way in ways:
        # Taking turns, since the machine's speed drifts.
        turns = [
            [run(way, f"small-{way.__name__}-{turn}"), run(way, "large", 2), run(way, "crowded", 2)]
            for turn in range(3)
        ]
        (rate, p95), (large, _), (crowded, _) = (sorted(runs)[1] for runs in zip(*turns, strict=True))
        show(
            database,
            way.__name__.replace("_", " "),
            rate,
            p95,
            f"{rate / potato_rate:.1f}×",
            f"{large / rate:.0%}",
            f"{crowded / rate:.0%}",
        )
    memory = sum(process.memory_info().rss for process in site.family(serve) if "worker" not in process.cmdline())
    show(database, "the site's processes, resident", f"{memory / 1e6:.0f} MB")


def main():
    show("database", "way", "answers/s", "p95 ms", "against Potato", "100,000 tasks", "200 annotators")
    with tempfile.TemporaryDirectory() as folder:
        with potato(Path(folder, "potato")) as port:
            potato_rate, p95 = drive([through_potato(port, name) for name in NAMES], 15)
        show("Potato", "through its pages", potato_rate, p95)
        servers = {"SQLite": ""} | ({"PostgreSQL": url} if (url := os.environ.get("TEST_DATABASE_URL")) else {})
        for database, server in servers.items():
            with fresh_database(server) as url, Site(Path(folder, database), DATABASE_URL=url) as site:
                measure(site, database, potato_rate)


if __name__ == "__main__":
    main()
