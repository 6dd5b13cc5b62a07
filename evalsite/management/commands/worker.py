import warnings
from argparse import SUPPRESS, ArgumentParser
from typing import Any

from annotation.management import base
from evalsite.running.lifeline import stop_with_parent


class Command(base.Command):
    help = "Run a worker. Start one for each GPU."
    uses_secret = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--device", help="such as cpu or cuda:1 (default: the GPU, if there is one)")
        parser.add_argument("--supervised", action="store_true", help=SUPPRESS)

    def handle(self, device: str | None, supervised: bool, **_: Any) -> None:
        if supervised:
            stop_with_parent()

        from evalsite.running.celery import app
        from generation.jobs.worker import state
        from generation.method.devices import choose_device

        state.device = str(choose_device(device))
        if not supervised:
            self.stderr.write(f"Working on {state.device}. Ctrl-C stops.", style_func=str)
        # As root, Celery advises an option that this command lacks, against pickles that it never accepts.
        warnings.filterwarnings("ignore", "You're running the worker with superuser")
        # One process: CUDA cannot be forked, and liveness, cancelling and recovery all go through the database.
        quiet = {"quiet": True, "without_gossip": True, "without_mingle": True, "without_heartbeat": True}
        app.Worker(pool="solo", loglevel="WARNING", **quiet).start()
