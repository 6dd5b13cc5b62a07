import unicodedata
from argparse import ArgumentParser
from typing import Any

from annotation.management import base
from annotation.rounds.lifecycle import find_round
from generation.jobs import explorer


class Command(base.Command):
    help = (
        "Print a sentence, or a prompt's continuation, at each point along one of a round's directions. It goes "
        "twice as far as the tasks."
    )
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
            self.stdout.write(f"{explorer.stop_label(stop)}  {_one_line(version)}")


def _one_line(text: str) -> str:
    """A model can write line breaks, and a terminal's control codes."""
    return "".join(repr(sign)[1:-1] if unicodedata.category(sign) == "Cc" else sign for sign in text)
