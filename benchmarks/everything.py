"""make bench: every page, API call and command, on rounds of three sizes.

Pages and calls give the median of three after a warm-up; downloads and commands run once, with their peak memory.
"""

import json
import re
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlencode, urlsplit

from benchmarks.client import Client
from benchmarks.measuring import command_cost, seconds, show
from tests.support.site import Site, wait_until
from tests.support.tasks import task_lines, write_lines

# Directions for each of nine cells, and annotators.
SIZES = {"900 tasks": (20, 12), "20,000 tasks": (445, 40), "100,000 tasks": (2223, 200)}
CELLS = {"models": ("first", "second", "third"), "methods": ("random", "coordinate", "pca")}
DOWNLOADS = (
    "answers.csv",
    "directions.csv",
    "tasks.jsonl",
    "tables.xlsx",
    "report.html",
    "bundle.zip",
)


def cost(site, *arguments):
    taken, peak = command_cost([*site.command, *arguments], env=site.env, cwd=site.folder)
    return f"{taken:.2f} s, {peak:.0f} MB"


def admin_of(site):
    client = Client(site.port, site.run("add_user", "bench", "--role", "admin", "--token").strip())
    link = urlsplit(site.run("add_user", "bench", "--role", "admin").strip()).path
    token = re.search(r'csrfmiddlewaretoken" value="(\w+)', client.send(link))[1]
    password = dict.fromkeys(("new_password1", "new_password2"), "a long password")
    client.send(link.rsplit("/", 2)[0] + "/set-password/", form={"csrfmiddlewaretoken": token, **password})
    return client


def timed(client, path, repeats=3, **request):
    client.connection.close()
    for _ in range(2 if repeats > 1 else 0):
        client.send(path, **request)
    return f"{1000 * seconds(lambda: client.send(path, **request), repeats):.0f} ms"


def measure_round(site, directions, annotators):
    write_lines(site.folder / "tasks.jsonl", task_lines(**CELLS, directions=directions, seed=7))
    site.run("add_user", "bench", "--role", "admin")
    commands = [
        ["--help"],
        ["add_user", "bench", "--role", "admin"],
        ["import_round", "r", "tasks.jsonl", "--annotators", annotators],
        ["simulate", "r"],
        ["invite", "r"],
        ["manage_round", "r-simulated"],
        ["tables", "r-simulated"],
        ["export_round", "r-simulated", "out"],
        ["tables", "out/answers.csv"],
        ["backup", "site.zip"],
    ]
    found = {" ".join(map(str, command[:3])): cost(site, *command) for command in commands}
    with Site(site.folder / "restored") as empty:
        found["restore"] = cost(empty, "restore", site.folder / "site.zip")

    serve = site.serve("--no-worker")
    person = site.invite("r")[0]
    admin = admin_of(site)
    annotator = Client(site.port, person["token"])
    annotator.send(urlsplit(person["link"]).path)
    task = json.loads(annotator.send("/api/v1/rounds/r/next/"))["task"]["id"]
    found["POST answers/"] = timed(annotator, "/api/v1/rounds/r/answers/", 1, body={"task": task, "verdict": "no"})
    for path in (
        "/api/v1/rounds/r/next/",
        "/healthz",
        *(f"/judge/r/{page}" for page in ("", "instruction/", "answers/", "back/")),
    ):
        found[path] = timed(annotator, path)
    found["/judge/r/tasks/KEY/"] = timed(annotator, f"/judge/r/tasks/{task}/")
    found["/join/SECRET/"] = timed(annotator, urlsplit(person["link"]).path)
    direction = re.search(r'href="(\d+/)"', admin.send("/rounds/r-simulated/directions/"))[1]
    pages = (
        "",
        "instruction/",
        "panel/",
        "panel/1/",
        "report/",
        "directions/",
        "directions/?sort=votes",
        f"directions/{direction}",
        "exports/figure-table1.svg",
    )
    for path in (
        *("/", "/sign-in/", "/account/", "/new/", "/new/import/", "/rounds/r/panel/", "/rounds/r/links.csv"),
        *(f"/rounds/r-simulated/{page}" for page in pages),
        *("/api/v1/schema/", "/api/v1/rounds/", "/api/v1/rounds/r/invitations/"),
        *(f"/api/v1/rounds/r-simulated/{call}" for call in ("", "panel/", "tables/")),
    ):
        found[re.sub(r"/\d{2,}/", "/N/", path)] = timed(admin, path)
    for name in DOWNLOADS:
        found[f"download {name}"] = timed(admin, f"/rounds/r-simulated/exports/{name}", 1)
    someone = {"annotator": "annotator-01", "reason": "a benchmark"}
    for action in ("pause", "resume", "reissue", "exclude", "readmit", "leave", "newcomer", "close"):
        found[f"action {action}"] = timed(admin, f"/api/v1/rounds/r/actions/{action}/", 1, body=someone)
    found["action delete"] = timed(admin, "/api/v1/rounds/r-simulated/actions/delete/", 1, body={"name": "r-simulated"})
    peaks = [
        re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]
        for process in site.family(serve)
    ]
    return found | {"the largest web process's peak": f"{max(map(int, peaks)) / 1024:.0f} MB"}


def measure_generation(site):
    show("create_round starter --wait, on a new site", cost(site, "create_round", "starter", "--wait"))
    show("explore", cost(site, "explore", "starter", "captions", "pca", "1", "A man runs."))
    (site.folder / "lines.txt").write_text(
        "".join(versions[2] + "\n" for line in task_lines(directions=20) for versions in line["sentences"])
    )
    show("reconstruct, 1,000 lines", cost(site, "reconstruct", "starter:captions", "lines.txt"))
    options = ["--from", "starter:captions", "--steps", 10, "--out", "tuned"]
    show("train_vae, 10 steps", cost(site, "train_vae", "lines.txt", *options))
    site.serve()
    admin = admin_of(site)
    wait_until(lambda: json.loads(admin.send("/api/v1/rounds/starter/"))["generation"]["workers"])
    for path in ("/rounds/starter/", "/rounds/starter/copy/"):
        show(path, timed(admin, path))
    questions = (
        urlencode({"direction": n, "sentence": "A man in a red shirt rides a bike down the road."})
        for n in range(1, 20)
    )

    def explore():
        assert "data-level" in admin.send(f"/rounds/starter/explore/?{next(questions)}")

    explore()
    show("the explorer, a new question to a warm worker", f"{1000 * seconds(explore, 15):.0f} ms")


def main():
    with tempfile.TemporaryDirectory() as folder:
        taken, peak = command_cost([sys.executable, "-c", "import django.db.models, pandas"])
        show("importing Django and pandas", f"{taken:.2f} s, {peak:.0f} MB")
        if "rounds" not in sys.argv:
            with Site(Path(folder, "starter")) as site:
                measure_generation(site)
        columns = []
        for size, shape in SIZES.items() if "generation" not in sys.argv else ():
            with Site(Path(folder, size)) as site:
                columns.append(measure_round(site, *shape))
        show("", *SIZES)
        for name in columns[0] if columns else ():
            show(name, *(column[name] for column in columns))


if __name__ == "__main__":
    main()
