from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from annotation.lib.texts import open_text
from annotation.management import base
from annotation.protocol.rules import Rules
from annotation.protocol.settings import MOST_STUDY_CHARACTERS, parse, parse_toml
from annotation.protocol.stopping import STOP_RULES
from annotation.protocol.study import Study
from generation.importing import import_round


class Command(base.Command):
    help = "Make a round from tasks made elsewhere."
    uses_secret = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("name", help="the new round's name")
        parser.add_argument("tasks", type=Path, help="a tasks.jsonl file")
        parser.add_argument("--annotators", type=int, help="the panel's size (default: 12)")
        parser.add_argument("--stop", choices=STOP_RULES, help="the stop rule (default: never)")
        parser.add_argument("--study", type=Path, help="a TOML file with any of a study's panel settings")

    def handle(self, name: str, tasks: Path, study: Path | None, **options: Any) -> None:
        fields = {}
        if study:
            with open_text(study) as file:
                fields = parse_toml(file.read(MOST_STUDY_CHARACTERS + 1), study.name)
        if "models" in fields:  # a generated round's own study.toml
            fields = {
                key: value
                for key, value in fields.items()
                if key in Rules.model_fields or key not in Study.model_fields
            }
        fields |= {key: options[key] for key in ("annotators", "stop") if options[key] is not None}
        round = import_round(parse(Rules, {**fields, "name": name}), tasks, actor=base.ACTOR)
        self.stdout.write(
            f"{round.name} is ready, with {round.tasks.count():,} tasks. Open it with: invite {round.name}"
        )
