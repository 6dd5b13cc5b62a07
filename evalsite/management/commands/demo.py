from argparse import ArgumentParser
from typing import Any

from annotation.accounts import demo_admin_link
from annotation.links import invitations
from annotation.management import base
from annotation.rounds.opening import open_round
from annotation.rounds.simulation import simulate
from evalsite.running.processes import Supervisor
from evalsite.running.waiting import wait_for_generation
from generation.jobs.planning import create_round, read_study_file


class Command(base.Command):
    help = "Generate the starter round, serve it, and print the admin's and the annotators' links."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("--port", type=int, default=8000)

    def handle(self, port: int, **_: Any) -> None:
        with Supervisor() as supervisor:
            address = supervisor.start_site("127.0.0.1", port)
            round = create_round(read_study_file("starter")[0], actor=base.ACTOR)
            supervisor.start_worker()
            wait_for_generation(round, supervisor)
            if not round.opened_at:
                simulate(round, actor=base.ACTOR)
                open_round(round, actor=base.ACTOR)
            links = {"admin": demo_admin_link()} | {row["annotator"]: row["link"] for row in invitations(round)}
            self.stdout.write("".join(f"{name:<14}{link}\n" for name, link in links.items()))
            self.stdout.write(f"Serving at {address}. Open a link above; Ctrl-C stops.")
            self.stdout.flush()
            supervisor.run_until_stopped()
