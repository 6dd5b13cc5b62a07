from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from annotation.management import base
from evalsite.backups import back_up


class Command(base.Command):
    help = "Save the database and the site's secret to one file. People can go on answering meanwhile."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="a new file, such as backup.zip")

    def handle(self, file: Path, **_: Any) -> None:
        self.stdout.write(f"Saved {back_up(file):,} rows to {file}. It holds the site's secret, so keep it private.")
