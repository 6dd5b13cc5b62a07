"""The report as one file, which needs no site."""

import base64
from pathlib import Path
from typing import Any

from django.contrib.staticfiles import finders
from django.template.loader import render_to_string

from analysis.atlas import dossiers, select_directions
from analysis.core import Results
from analysis.report import Links, draw_figure, report_context
from analysis.rows import direction_table
from annotation.models import Round
from annotation.vocabulary import method_label

MOST_TASKS_IN_FILE = 5000


def report_file(round: Round, results: Results) -> str:
    """Everything inline. Each cell links to the list of its directions, and those to their votes and tasks."""
    table = direction_table(round.directions.all(), results)
    selections: dict[str, dict[str, Any]] = {}

    def cell_link(selects: dict[str, Any]) -> str:
        return "#" + selections.setdefault(repr(selects), {"id": f"cell-{len(selections)}", "selects": selects})["id"]

    def figure_link(name: str) -> str:
        return (
            "data:image/svg+xml;base64," + base64.b64encode(draw_figure(round, lambda: results, name, "svg")).decode()
        )

    context = report_context(round, results, Links(cell_link, lambda pk: f"#direction-{pk}", figure_link))
    names = table["model"] + " · " + table["method"].map(method_label) + " · " + table["direction"].astype(str)
    for selection in selections.values():
        wanted = selection["selects"].values()
        selection["title"] = ", ".join(value if isinstance(value, str) else " or ".join(value) for value in wanted)
        chosen = select_directions(table, results, selection["selects"])
        selection["directions"] = list(zip(chosen["id"], names[chosen.index], strict=True))
    with_tasks = table["task_count"].sum() <= MOST_TASKS_IN_FILE
    styles = [finders.find(f"annotation/{name}.css") for name in ("base", "site")]
    return render_to_string(
        "analysis/report_file.html",
        {
            **context,
            "selections": selections.values(),
            "dossiers": dossiers(round, table, with_tasks=with_tasks),
            "with_tasks": with_tasks,
            "style": "".join(Path(str(path)).read_text(encoding="utf-8") for path in styles),
        },
    )
