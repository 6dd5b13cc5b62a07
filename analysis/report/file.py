"""The report as one file, which needs no site."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from django.contrib.staticfiles import finders
from django.db.models import Count, Sum, TextField
from django.db.models.functions import Cast, Length
from django.template.loader import render_to_string

from analysis.core import AnyResults
from analysis.report.atlas import dossiers, select_directions
from analysis.report.page import Links, report_context
from analysis.rows import direction_table
from annotation.models import Answer, Round
from annotation.protocol.methods import method_label

# Past these, the file leaves out the tasks with their answers, and then the directions.
MOST_TASK_CHARACTERS = 5_000_000
MOST_DIRECTIONS = 5000
CHARACTERS_PER_ANSWER = 50


def report_file(rounds: Sequence[Round], results: AnyResults) -> str:
    """Everything inline. Each cell links to the list of its directions, and those to their votes and tasks."""
    selections: dict[str, dict[str, Any]] = {}

    def cell_link(selects: dict[str, Any]) -> str:
        selection = selections.setdefault(repr(selects), {"id": f"cell-{len(selections)}", "selects": selects})
        return f"#{selection['id']}"

    if len(rounds) > 1 or results.status["directions"] > MOST_DIRECTIONS:
        context = report_context(rounds, results, Links())
    else:
        context = report_context(rounds, results, Links(cell_link, lambda _, pk: f"#direction-{pk}"))
        context |= _directions(rounds[0], results, list(selections.values()))
    styles = [Path(str(finders.find(f"annotation/{name}.css"))) for name in ("base", "site", "report")]
    context["style"] = "".join(path.read_text(encoding="utf-8") for path in styles)
    return render_to_string("analysis/report_file.html", context)


def _directions(round: Round, results: AnyResults, selections: list[dict[str, Any]]) -> dict[str, Any]:
    table = direction_table(round.directions.all(), results)
    names = table["model"] + " · " + table["method"].map(method_label) + " · " + table["direction"].astype(str)
    for selection in selections:
        wanted = [value for key, value in selection["selects"].items() if key != "counted"]
        selection["title"] = ", ".join(
            " or ".join(value) if isinstance(value, list) else str(value) for value in wanted
        )
        chosen = select_directions(table, results, selection["selects"])
        selection["directions"] = list(zip(chosen["id"], names[chosen.index], strict=True))
    with_tasks = _characters_of_tasks(round) <= MOST_TASK_CHARACTERS
    return {
        "selections": selections,
        "dossiers": dossiers(round, table, with_tasks=with_tasks),
        "with_tasks": with_tasks,
    }


def _characters_of_tasks(round: Round) -> int:
    tasks = round.tasks.aggregate(text=Sum(Length(Cast("sentences", TextField())), default=0))
    answers = Answer.objects.of_round(round).aggregate(count=Count("pk"), text=Sum(Length("comment"), default=0))
    return tasks["text"] + answers["text"] + CHARACTERS_PER_ANSWER * answers["count"]
