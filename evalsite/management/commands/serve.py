from argparse import ArgumentParser
from typing import Any

from annotation.management import base
from evalsite.running.processes import Supervisor


class Command(base.Command):
    help = "Run the site and one worker, until Ctrl-C."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000)
        parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
        parser.add_argument("--no-worker", action="store_true", help="run the site alone")

    def handle(self, host: str, port: int, no_worker: bool, **_: Any) -> None:
        with Supervisor() as supervisor:
            address = supervisor.start_site(host, port)
            if not no_worker:
                supervisor.start_worker()
            self.stdout.write(f"Serving at {address}")
            self.stdout.flush()
            supervisor.run_until_stopped()
