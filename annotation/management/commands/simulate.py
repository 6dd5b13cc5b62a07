from argparse import ArgumentParser
from typing import Any

from annotation.management import base
from annotation.rounds.lifecycle import find_round
from annotation.rounds.simulation import simulate


class Command(base.Command):
    help = "Fill a copy of a round with simulated answers, as a dry run, and print the copy's name."
    uses_secret = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("round")

    def handle(self, round: str, **_: Any) -> None:
        self.stdout.write(simulate(find_round(round), actor=base.ACTOR).name)
