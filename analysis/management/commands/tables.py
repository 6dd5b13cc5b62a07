from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from annotation.errors import Refused
from annotation.management import base
from annotation.rounds.lifecycle import find_round
from annotation.startup import prepare_database

FORMATS = ("text", "json", "csv", "markdown", "latex")


class Command(base.Command):
    help = "Print Tables 1 to 4 of a round, or of an answers file."
    uses_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("source", help="a round's name, a CSV or TSV file of answers, or an export's folder")
        parser.add_argument("--format", choices=FORMATS, default="text")
        parser.add_argument("--table2-models", nargs="+", metavar="MODEL", help="pool only these models in Table 2")

    def handle(self, source: str, format: str, table2_models: list[str] | None, **_: Any) -> None:
        from analysis.core import analyse, read_answers
        from analysis.formats import latex, plain

        path = Path(source)
        # A bare name is a round before it is a folder, since an export's folder is often named after its round.
        if path.is_file() or "/" in source:
            results = analyse(read_answers(path / "answers.csv" if path.is_dir() else path), table2_models)
        else:
            from analysis.rows import results_of

            prepare_database(uses_secret=False)
            try:
                round = find_round(source)
            except Refused as error:
                hint = f" For the folder, give {source}/answers.csv." if path.is_dir() else ""
                raise Refused(f"There is no file named {source!r}. {error}{hint}") from error
            results = results_of(round, table2_models)
        writers = {
            "text": plain.as_text,
            "json": plain.as_json,
            "csv": plain.as_csv,
            "markdown": plain.as_markdown,
            "latex": latex.as_latex,
        }
        self.stdout.write(writers[format](results), ending="")
