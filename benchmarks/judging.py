"""python -m benchmarks.judging: `judge` on 900 tasks, against a stand-in that takes 200 ms a reply."""

import tempfile
import time
from pathlib import Path

from benchmarks.measuring import command_cost, show
from tests.support.judge import completion, judge_server
from tests.support.site import Site


def slowly(_):
    time.sleep(0.2)
    return completion({"verdict": "no"})


def main():
    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site, judge_server(slowly) as (url, requests):
        site.import_tasks(12, "trial", directions=90)
        taken, peak = command_cost([*site.command, "judge", "trial", "--model", "m", "--url", url], env=site.env)
        show(
            f"{len(requests)} tasks, 16 at once",
            f"{taken:.1f} s",
            f"{peak:.0f} MB",
            f"the waits alone: {len(requests) * 0.2 / 16:.1f} s",
        )


if __name__ == "__main__":
    main()
