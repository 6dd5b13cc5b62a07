"""python -m benchmarks.large_round [--beside CHECKOUT] [--tasks FILE]: the commands that move a whole large round.

With another checkout of Latent Jury, each command of that one runs in turn with this one's, and the times are medians.
"""

import argparse
import statistics
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from benchmarks.everything import CELLS, SIZES
from benchmarks.measuring import command_cost, show
from tests.support.site import Site
from tests.support.tasks import task_lines, write_lines

RUNS = 3
DIRECTIONS, ANNOTATORS = SIZES["100,000 tasks"]


def run_commands(checkout, tasks):
    with tempfile.TemporaryDirectory() as folder:

        def run(home, *arguments):
            site = Site(Path(folder, home), PYTHONPATH=str(checkout))
            return command_cost([sys.executable, "-P", "-m", "evalsite", *arguments], env=site.env, cwd=folder)

        run("first", "add_user", "bench", "--role", "admin")
        yield "import_round", run("first", "import_round", "r", tasks, "--annotators", ANNOTATORS)
        yield "simulate", run("first", "simulate", "r")
        yield "export_round", run("first", "export_round", "r-simulated", "out")
        yield "backup", run("first", "backup", "site.zip")
        yield "restore", run("second", "restore", "site.zip")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--beside", type=Path)
    parser.add_argument("--tasks", type=Path)
    options = parser.parse_args()
    checkouts = [path.resolve() for path in (Path(__file__).parents[1], options.beside) if path]
    costs = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as folder:
        lines = task_lines(**CELLS, directions=DIRECTIONS, seed=7)
        tasks = options.tasks or write_lines(Path(folder, "tasks.jsonl"), lines)
        for checkout in checkouts * RUNS:
            for command, cost in run_commands(checkout, tasks.resolve()):
                costs[command][checkout].append(cost)
    show("", *checkouts)
    for command, by_checkout in costs.items():
        medians = [map(statistics.median, zip(*runs, strict=True)) for runs in by_checkout.values()]
        show(command, *(f"{taken:.1f} s, {peak:.0f} MB" for taken, peak in medians))


if __name__ == "__main__":
    main()
