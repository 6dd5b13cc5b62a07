from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from annotation.management import base
from evalsite.backups import restore


class Command(base.Command):
    help = "Read a backup into an empty site, on SQLite or PostgreSQL. Everyone's links keep working."
    uses_database = False  # `restore` prepares it, under its own lock

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)

    def handle(self, file: Path, **_: Any) -> None:
        self.stdout.write(f"Restored {restore(file):,} rows. Restart the site if it is running.")
