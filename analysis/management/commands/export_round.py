from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from annotation.management import base
from annotation.rounds.lifecycle import find_round


class Command(base.Command):
    help = "Write a round's study, tasks, answers and tables to a folder."
    uses_secret = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("round")
        parser.add_argument("folder", type=Path)
        choice = parser.add_mutually_exclusive_group()
        choice.add_argument("--all", action="store_true", help="add the figures and report.html")
        choice.add_argument("--only", nargs="+", default=[], metavar="FILE", help="such as answers.csv or report.html")
        parser.add_argument("--names", action="store_true", help="give annotators' names beside their pseudonyms")
        parser.add_argument("--table2-models", nargs="+", metavar="MODEL", help="pool only these models in Table 2")

    def handle(self, round: str, folder: Path, only: list[str], **options: Any) -> None:
        from analysis.exports import Export

        export = Export(find_round(round), options["names"], options["table2_models"])
        wanted = [name for name in export.files if name != "bundle.zip"] if options["all"] else only
        for name in export.write(folder, wanted):
            self.stdout.write(str(folder / name))
