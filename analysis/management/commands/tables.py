from argparse import ArgumentParser
from pathlib import Path
from typing import TYPE_CHECKING, Any

from annotation.errors import Refused
from annotation.management import base
from annotation.models import Round
from annotation.rounds.lifecycle import find_round
from annotation.startup import prepare_database

if TYPE_CHECKING:
    from analysis.core import AnyResults

FORMATS = ("text", "json", "csv", "markdown", "latex")


class Command(base.Command):
    help = "Print the tables of a round, of an answers file, or of several as one study."
    uses_database = False

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "sources",
            nargs="+",
            metavar="source",
            help="a round's name, a CSV or TSV file of answers, or an export's folder; several are read as one study",
        )
        parser.add_argument("--format", choices=FORMATS, default="text")
        parser.add_argument("--table2-models", nargs="+", metavar="MODEL", help="pool only these models in Table 2")

    def handle(self, sources: list[str], format: str, table2_models: list[str] | None, **_: Any) -> None:
        from analysis.formats import latex, plain

        results = _results_of([_find(source) for source in sources], table2_models)
        writers = {
            "text": plain.as_text,
            "json": plain.as_json,
            "csv": plain.as_csv,
            "markdown": plain.as_markdown,
            "latex": latex.as_latex,
        }
        self.stdout.write(writers[format](results), ending="")


def _find(source: str) -> Round | Path:
    """A bare name is a round before it is a folder, since an export's folder is often named after its round."""
    path = Path(source)
    if path.is_file() or "/" in source:
        return path / "answers.csv" if path.is_dir() else path
    prepare_database(uses_secret=False)
    try:
        return find_round(source)
    except Refused as error:
        hint = f" For the folder, give {source}/answers.csv." if path.is_dir() else ""
        raise Refused(f"There is no file named {source!r}. {error}{hint}") from error


def _results_of(sources: list[Round | Path], table2_models: list[str] | None) -> "AnyResults":
    from analysis.core import analyse, join_answers, read_answers
    from analysis.outcomes import whole_results
    from analysis.rows import joinable_table

    if len(sources) == 1:
        [only] = sources
        return (
            whole_results([only], table2_models)
            if isinstance(only, Round)
            else analyse(read_answers(only), table2_models)
        )
    if len({source.resolve() if isinstance(source, Path) else source for source in sources}) < len(sources):
        raise Refused("A source is given twice, so its answers would count twice.")
    tables = {}
    for source in sources:
        tables[str(source)] = (
            joinable_table(source) if isinstance(source, Round) else read_answers(source, for_joining=True)
        )
    return analyse(join_answers(tables), table2_models)
