"""The product through its command line, with real workers and a real web server."""

import csv
import io
import json
import os
import random
import re
import signal
import sys
import urllib.request
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from subprocess import run

from tests.support.rounds import SMALL_STUDY
from tests.support.site import Site, wait_until


def test_a_study_file_goes_through_a_worker_and_twelve_annotators_to_the_tables(site):
    models = [
        {"name": "low", "checkpoint": "starter:captions"},
        {"name": "small", "checkpoint": "starter:captions-small-latent"},
    ]
    study = SMALL_STUDY | {"name": "trial", "annotators": 12, "directions": 3, "magnitude": "auto", "models": models}
    (site.folder / "analysis.py").write_text("raise SystemExit('the wrong analysis')")
    assert "ready, with 60 tasks" in site.run("create_round", site.study_file(study), "--wait")
    site.serve("--no-worker")
    panel = site.invite()
    assert (len(panel), site.invite()) == (12, panel)

    def judge(person):
        chance, given = random.Random(person["annotator"]), []
        while task := site.next_task(person["token"]):
            verdict = chance.choice(["yes", "partial", "no", "not_coherent"])
            category = chance.choice(["insert_word", "basic_properties"])
            assert (
                site.answer(person["token"], task, verdict=verdict, category=category, reason="few_sentences")[0] == 200
            )
            given.append((task["id"], verdict, category))
        return given

    with ThreadPoolExecutor(12) as pool:
        queues = list(pool.map(judge, panel))
    assert [len(queue) for queue in queues] == [5] * 12

    site.run("export_round", "trial", "out")
    lines = map(json.loads, (site.folder / "out/tasks.jsonl").read_text().splitlines())
    direction_of = {line["id"]: (line["method"], line["model"], line["direction"]) for line in lines}
    votes, categories = defaultdict(Counter), defaultdict(Counter)
    for task, verdict, category in (answer for queue in queues for answer in queue):
        votes[direction_of[task]][verdict] += 1
        if verdict in ("yes", "partial"):
            categories[direction_of[task]][category] += 1
    counts = Counter()
    for (method, model, _), count in votes.items():
        interpretable = count["yes"] + count["partial"] >= 3
        counts["table1", method, model] += interpretable
        counts[
            "table3",
            method,
            model,
            max(("partial", "yes") if interpretable else ("no", "not_coherent"), key=count.__getitem__),
        ] += 1
    for (method, model, _), count in categories.items():
        winners = [category for category in count if count[category] == max(count.values())]
        for category in winners:
            counts["table2", method, category] += 1 / len(winners)
            counts["table4", method, model, category] += 1 / len(winners)

    tables = json.loads(site.run("tables", "trial", "--format", "json"))
    found = Counter(
        {
            (name, *(row[key] for key in ("method", "model", "verdict", "category") if key in row)): row["count"]
            for name in ("table1", "table2", "table3", "table4")
            for row in tables[name]
        }
    )
    assert found == counts
    assert [row["proportion"] for row in tables["table1"]] == [row["count"] / 3 for row in tables["table1"]]
    assert not tables["provisional"]


def test_the_demo_carries_on_after_ctrl_c_and_leaves_no_process(site):
    """On a small study under the starter's name. CI runs the whole one, from a wheel."""
    launcher = site.folder / "launch.py"
    launcher.write_text(
        "import django; django.setup(); import generation.jobs.planning as creating\n"
        f"creating.read_study_file = lambda _: (creating.Study(**{SMALL_STUDY | {'name': 'starter'}}), None)\n"
        "from evalsite.cli import main; main()"
    )
    site.env["DJANGO_SETTINGS_MODULE"] = "evalsite.settings"
    site.command = [sys.executable, launcher]

    def stop(process):
        os.killpg(process.pid, signal.SIGINT)
        process.wait(30)
        wait_until(lambda: not site.family(process), 10)
        assert "Traceback" not in process.log.read_text()

    first = site.start("demo", "--port", 0)
    wait_until(lambda: "Generating starter" in first.log.read_text())
    stop(first)
    printed = []
    for _ in range(2):
        demo = site.serve(command="demo")
        printed.append(dict(re.findall(r"^(\S+) +(http://127\.0\.0\.1:\S+)$", demo.log.read_text(), re.MULTILINE)))
        browser = urllib.request.build_opener(urllib.request.HTTPCookieProcessor(), urllib.request.ProxyHandler({}))
        assert b"starter-simulated" in browser.open(printed[-1].pop("admin")).read()
        assert b"Go to the tasks" in browser.open(printed[-1]["annotator-05"]).read()
        stop(demo)
    assert printed[0] == printed[1]


def test_a_failing_command_gives_one_message_and_no_traceback(site):
    site.serve("--no-worker")
    for arguments, message in [
        (["tables", "nothing"], "There is no round named 'nothing'"),
        (["create_round", "gone.toml"], "gone.toml cannot be read"),
        (["serve", "--port", site.port], "Address already in use"),
    ]:
        done = site.attempt(*arguments)
        assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)
        assert message in done.stderr


def test_the_site_never_imports_torch_nor_numpy_until_a_report(site):
    script = "import sys, evalsite.wsgi, generation.jobs.worker\n"
    script += "sys.exit(sorted({'torch', 'numpy'} & set(sys.modules)) or 0)"
    done = run([sys.executable, "-c", script], env=site.env, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_backup_made_while_people_answer_restores_on_another_database_with_their_links(site, tmp_path):
    site.import_tasks(directions=100)
    site.serve("--no-worker")
    panel, backed_up = site.invite(), []

    def keep_answering(person):
        while not backed_up and (task := site.next_task(person["token"])):
            site.answer(person["token"], task)

    with ThreadPoolExecutor(2) as pool:
        working = [pool.submit(keep_answering, person) for person in panel[:2]]
        backed_up.append(site.run("backup", "site.zip"))
    assert [future.result() for future in working] == [None, None]
    assert (site.folder / "site.zip").stat().st_mode & 0o077 == 0
    assert "already has rounds" in site.attempt("restore", "site.zip").stderr

    with Site(tmp_path / "moved") as moved:
        moved.run("restore", site.folder / "site.zip")
        moved.serve("--no-worker")
        assert moved.answer(panel[4]["token"], moved.next_task(panel[4]["token"]))[0] == 200
        rows = [row for row in csv.DictReader(io.StringIO(moved.exported("trial", "answers.csv"))) if row["annotator"]]
        assert 1 < len(rows) == json.loads(moved.run("manage_round", "trial"))["answers"]["answered"]
