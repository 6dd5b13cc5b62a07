from argparse import ArgumentParser
from typing import Any

from annotation.management import base
from annotation.rounds.lifecycle import find_round
from generation.jobs import explorer


class Command(base.Command):
    help = "Print a sentence at each point along one of a round's directions. Levels -2 and 2 are the tasks' ends."
    uses_secret = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        for name in ("round", "model", "method"):
            parser.add_argument(name)
        parser.add_argument("direction", type=int)
        parser.add_argument("sentence")

    def handle(self, round: str, model: str, method: str, direction: int, sentence: str, **_: Any) -> None:
        found = explorer.find_direction(find_round(round), model, method, direction)

        from generation.jobs.steps import explore_direction  # imports torch

        for stop, version in zip(
            explorer.stops(found.round.rules.shape), explore_direction(found, sentence, None), strict=True
        ):
            self.stdout.write(f"{stop:+.1f}  {version}")
