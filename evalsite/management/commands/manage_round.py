import json
from argparse import ArgumentParser
from typing import Any

from annotation.management import base
from annotation.rounds.lifecycle import find_round
from evalsite.actions import ACTIONS, Order, perform
from evalsite.api.summaries import panel_summary, round_summary


class Command(base.Command):
    help = "Print a round's progress as JSON, or do to it what an admin can do from its pages."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("round")
        parser.add_argument("action", nargs="?", choices=ACTIONS)
        parser.add_argument("--annotator", default="", help="the name or pseudonym of the person concerned")
        parser.add_argument(
            "--name", default="", help="for newcomer and rename; for delete and erase, the round's name again"
        )
        parser.add_argument("--email", help="for newcomer and rename")
        parser.add_argument("--reason", default="", help="for exclude")

    def handle(self, round: str, action: str | None, **options: Any) -> None:
        found = find_round(round)
        if action:
            self.stdout.write(perform(action, Order.of(found, base.ACTOR, options)))
        else:
            self.stdout.write(json.dumps({**round_summary(found), "panel": panel_summary(found)}, indent=2))
