import json
from argparse import ArgumentParser
from typing import Any

from annotation.links import invitations
from annotation.management import base
from annotation.rounds.lifecycle import find_round, require_real
from annotation.rounds.opening import open_round


class Command(base.Command):
    help = "Open a ready round, and print its panel's links. Run again, it prints the same."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("round")
        parser.add_argument("--format", choices=("text", "json"), default="text")

    def handle(self, round: str, format: str, **_: Any) -> None:
        found = find_round(round)
        require_real(found)
        open_round(found, actor=base.ACTOR)
        people = invitations(found)
        lines = [f"{person['annotator']}  {person['link']}" for person in people]
        self.stdout.write(json.dumps(people, indent=2) if format == "json" else "\n".join(lines))
