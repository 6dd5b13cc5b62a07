from argparse import ArgumentParser
from typing import Any

from annotation.management import base
from evalsite.running.processes import Supervisor
from evalsite.running.waiting import wait_for_generation
from generation.jobs.planning import BUNDLED_STUDIES, create_round, read_study_file


class Command(base.Command):
    help = "Generate a round from a study file. The same study again resumes."
    uses_secret = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("study", help=f"a study file, or one of: {', '.join(BUNDLED_STUDIES)}")
        parser.add_argument("--wait", action="store_true", help="show progress, and bring a worker if none is alive")

    def handle(self, study: str, wait: bool, **_: Any) -> None:
        parsed, folder = read_study_file(study)
        round = create_round(parsed, folder=folder, actor=base.ACTOR)
        if wait:
            with Supervisor() as supervisor:
                wait_for_generation(round, supervisor)
        if round.state == round.State.GENERATING:
            self.stdout.write(f"{round.name} is queued. It needs a worker: run serve or worker, or add --wait.")
        else:
            self.stdout.write(f"{round.name} is {round.state}, with {round.tasks.real().count():,} tasks.")
