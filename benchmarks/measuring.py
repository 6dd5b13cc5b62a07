import os
import statistics
import subprocess
import sys
import tempfile
import time


def seconds(work, repeats=1):
    """The median of some runs."""

    def once():
        started = time.perf_counter()
        work()
        return time.perf_counter() - started

    return statistics.median(once() for _ in range(repeats))


def command_cost(command, **options):
    """Seconds, and peak megabytes of the largest process."""
    with tempfile.NamedTemporaryFile("r") as report:
        # A child's peak counts the memory of the process that it was forked from, so a small one starts it.
        meter = "import resource as r, subprocess as s, sys, time; t = time.time(); s.run(sys.argv[2:], check=True); "
        meter += "print(time.time() - t, r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss / 1024, file=open(sys.argv[1], 'w'))"
        done = subprocess.run(
            [sys.executable, "-S", "-c", meter, report.name, *map(str, command)], capture_output=True, **options
        )
        assert done.returncode == 0, done.stderr.decode()
        return tuple(map(float, report.read().split()))


def show(*cells):
    def text(cell):
        return format(cell, ".3g" if cell < 100 else ".0f") if isinstance(cell, float) else str(cell)

    print(f"| {' | '.join(map(text, cells))} |", flush=True)


def set_up_django(home):
    import django

    os.environ |= {"LATENTJURY_HOME": str(home), "DJANGO_SETTINGS_MODULE": "evalsite.settings"}
    os.environ.pop("DATABASE_URL", None)
    django.setup()
    from annotation.startup import prepare_database

    prepare_database()
