"""The report's figures, as SVG or PDF."""

import io
import threading
import warnings
from itertools import cycle
from textwrap import fill
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.core import AnyResults, ConceptResults, Results
from analysis.core.concepts import CHANCE
from analysis.formats.layout import COUNTED
from analysis.formats.question_layout import cells_of
from annotation.protocol.forms.paper import OUTCOMES
from annotation.protocol.methods import method_label
from annotation.protocol.own_questions import OwnQuestion

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000")
VERDICT_COLOURS = {
    "yes": "#0072B2",
    "partial": "#56B4E9",
    "no": "#BBBBBB",
    "not_coherent": "#D55E00",
    "no_effect": "#555555",
}
BASELINE: dict[str, Any] = {"color": "#555555", "linestyle": "--", "linewidth": 1}
MOST_GROUPS_DRAWN = 40
# Names are text and never mathematics, fonts embed as journals want them, and the same figure gives the same file.
matplotlib.rcParams.update({"text.parse_math": False, "pdf.fonttype": 42, "svg.hashsalt": "latentjury", "font.size": 9})
_drawing = threading.Lock()  # matplotlib is not thread-safe


def table1_figure(results: Results, kind: str) -> bytes:
    table = results.table1_yes_only if results.yes_only_leads else results.table1
    axes, marks, labels = _intervals(table, "proportion", results.models, results.methods)
    axes.set_ylabel(f"{COUNTED[results.yes_only_leads]}, with 95% interval")
    decoys = results.decoys[results.decoys["model"].isin(results.models) & (results.decoys["directions"] > 0)]
    if len(decoys):
        places = np.array([results.models.index(model) for model in decoys["model"]])
        passed = decoys["proportion_yes_only" if results.yes_only_leads else "proportion"]
        marks.append(axes.hlines(passed, places - 0.42, places + 0.42, **BASELINE))
        labels.append("Decoys")
    return _saved(axes, marks, labels, results.status, kind)


def scores_figure(results: Results, kind: str) -> bytes:
    axes, marks, labels = _intervals(results.scores, "score", results.models)
    axes.set_ylabel("Mean score, with 95% interval")
    return _saved(axes, marks, labels, results.status, kind)


def verdicts_figure(results: Results, kind: str) -> bytes:
    shares: dict[tuple[str, str], dict[str, float]] = {}
    for row in results.table3.sort_values("model", kind="stable").to_dict("records"):
        shares.setdefault((row["model"], row["method"]), {})[row["verdict"]] = row["proportion"]
    verdicts = list(dict.fromkeys(results.table3["verdict"]))
    axes, marks = _stacked(shares, {verdict: VERDICT_COLOURS[verdict] for verdict in verdicts})
    axes.set_xlabel("Share of judged directions")
    return _saved(axes, marks, [OUTCOMES[verdict] for verdict in verdicts], results.status, kind)


def accuracy_figure(results: ConceptResults, kind: str, *, by_concept: bool) -> bytes:
    table = results.accuracy
    groups = results.models
    if by_concept:
        table = results.accuracy_by_concept
        named = table["concept"] + " (" + table["model"] + ")" if len(results.models) > 1 else table["concept"]
        groups = sorted(set(named))[:MOST_GROUPS_DRAWN]
        table = table.assign(model=named)
    axes, marks, labels = _intervals(table, "score", groups, results.methods)
    axes.set_ylabel("Accuracy, with 95% interval")
    if by_concept:
        axes.set_xticks(range(len(groups)), groups, rotation=35, ha="right")
        if len(set(table["model"])) > len(groups):
            axes.set_xlabel(f"The first {len(groups)} concepts")
    if results.ballots.is_symmetric:
        marks.append(axes.axhline(CHANCE, **BASELINE))
        labels.append("Chance")
    return _saved(axes, marks, labels, results.status, kind)


def question_figure(results: AnyResults, question: OwnQuestion, kind: str) -> bytes:
    cells = cells_of(results, question)
    if question.choices:
        shares = {
            (cell["model"], cell["method"]): {option: share["share"] for option, share in cell["shares"].items()}
            for cell in cells
        }
        axes, marks = _stacked(shares, dict(zip(question.choices, cycle(COLOURS), strict=False)))
        labels = question.choices
    elif question.scale:
        axes, marks, labels = _intervals(pd.DataFrame(cells), "mean", results.models)
        axes.set_yticks(range(1, len(question.scale) + 1), [fill(label, 18) for label in question.scale])
        axes.set(ylim=(0.9, len(question.scale) + 0.1), ylabel="Mean, with 95% interval")
    else:
        axes, marks, labels = _intervals(
            pd.DataFrame([cell | cell["named"] for cell in cells]), "share", results.models
        )
        axes.set_ylabel("Directions that got a reply, with 95% interval")
    axes.set_xlabel(fill(question.text, 80))
    return _saved(axes, marks, labels, results.status, kind)


def variance_figure(cumulative: dict[str, list[float]], simulated: bool, kind: str) -> bytes:
    axes = _axes(6.2, 3.2)
    marks = [
        axes.plot(
            range(1, len(shares) + 1),
            shares,
            color=COLOURS[index % len(COLOURS)],
            linestyle=("-", "--", ":")[index % 3],
        )[0]
        for index, shares in enumerate(cumulative.values())
    ]
    axes.set(xlim=(0, None), ylim=(0, 1.03), xlabel="Principal components", ylabel="Cumulative explained variance")
    return _saved(axes, marks, list(cumulative), {"simulated": simulated}, kind)


def _intervals(
    table: pd.DataFrame, value: str, models: list[str], methods: list[str] | None = None
) -> tuple[Axes, list[Any], list[str]]:
    """A point for each method, side by side above each model."""
    methods = methods or list(dict.fromkeys(table["method"]))
    axes = _axes(max(6.2, 0.25 * len(models) * len(methods)), 3.2)
    marks: list[Any] = []
    for index, method in enumerate(methods):
        rows = table[(table["method"] == method) & table["model"].isin(models) & table[value].notna()]
        points, low, high = (rows[column].to_numpy(float) for column in (value, "low", "high"))
        offset = (index - (len(methods) - 1) / 2) * 0.6 / len(methods)
        x = [models.index(model) + offset for model in rows["model"]]
        style: Any = {"color": COLOURS[index % len(COLOURS)], "fmt": "osD^v"[index % 5]}
        marks.append(axes.errorbar(x, points, np.abs([points - low, high - points]), capsize=3, **style))
    axes.set_xticks(range(len(models)), models)
    axes.set(ylim=(-0.03, 1.03), xlim=(-0.5, max(1, len(models)) - 0.5))
    return axes, marks, list(map(method_label, methods))


def _stacked(shares: dict[tuple[str, str], dict[str, float]], colours: dict[str, str]) -> tuple[Axes, list[Any]]:
    """A bar for each model and method."""
    axes = _axes(6.2, 1.3 + 0.25 * len(shares))
    left = np.zeros(len(shares))
    marks = []
    for index, (part, colour) in enumerate(colours.items()):
        widths = np.array([cell.get(part, 0) for cell in shares.values()])
        hatch = "//" if index >= len(COLOURS) else None
        marks.append(axes.barh(range(len(shares)), widths, left=left, color=colour, hatch=hatch))
        left = left + widths
    axes.set_yticks(range(len(shares)), [f"{model}, {method_label(method)}" for model, method in shares])
    axes.set_xlim(0, 1)
    axes.invert_yaxis()
    return axes, marks


def _axes(width: float, height: float) -> Axes:
    axes = Figure((min(width, 100), min(height, 100)), layout="constrained").add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _saved(axes: Axes, marks: list[Any], labels: list[str], status: dict[str, Any], kind: str) -> bytes:
    figure, content = axes.get_figure(root=True), io.BytesIO()
    assert figure
    flags = [flag.upper() for flag in ("simulated", "provisional", "incomplete") if status.get(flag)]
    if status.get("stop", "never") != "never":
        flags.append(f"stop rule: {status['stop']}")
    axes.set_title(", ".join(flags), loc="left", color="#B00020", fontsize=9)
    if marks:
        figure.legend(marks, labels, loc="outside upper center", ncols=min(5, len(labels)), frameon=False)
    with _drawing, warnings.catch_warnings(action="ignore"):  # a name may have letters that the font lacks
        figure.savefig(content, format=kind, metadata={"Date" if kind == "svg" else "CreationDate": None})
    return content.getvalue()
