"""The report's figures, as SVG or PDF."""

import io
import threading
import warnings
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.core import Results
from analysis.formats.layout import COUNTED
from annotation.protocol.forms.paper import OUTCOMES
from annotation.protocol.methods import method_label

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9", "#000000")
VERDICT_COLOURS = {
    "yes": "#0072B2",
    "partial": "#56B4E9",
    "no": "#BBBBBB",
    "not_coherent": "#D55E00",
    "no_effect": "#555555",
}
# Names are text and never mathematics, fonts embed as journals want them, and the same figure gives the same file.
matplotlib.rcParams.update({"text.parse_math": False, "pdf.fonttype": 42, "svg.hashsalt": "latentjury", "font.size": 9})
_drawing = threading.Lock()  # matplotlib is not thread-safe


def table1_figure(results: Results, kind: str) -> bytes:
    table = results.table1_yes_only if results.yes_only_leads else results.table1
    axes, marks = _axes(max(6.2, 0.25 * len(table)), 3.2), []
    for index, method in enumerate(results.methods):
        rows = table[table["method"] == method].dropna()
        offset = (index - (len(results.methods) - 1) / 2) * 0.6 / len(results.methods)
        errors = np.abs([rows["proportion"] - rows["low"], rows["high"] - rows["proportion"]])
        x = [results.models.index(model) + offset for model in rows["model"]]
        style = {"color": COLOURS[index % len(COLOURS)], "fmt": "osD^v"[index % 5]}
        marks.append(axes.errorbar(x, rows["proportion"], errors, capsize=3, **style))  # type: ignore[arg-type]
    axes.set_xticks(range(len(results.models)), results.models)
    counted = COUNTED[results.yes_only_leads]
    axes.set(ylim=(-0.03, 1.03), xlim=(-0.5, len(results.models) - 0.5), ylabel=f"{counted}, with 95% interval")
    return _saved(axes, marks, list(map(method_label, results.methods)), results.status, kind)


def verdicts_figure(results: Results, kind: str) -> bytes:
    shares: dict[tuple[str, str], dict[str, float]] = {}
    for row in results.table3.sort_values("model", kind="stable").to_dict("records"):
        shares.setdefault((row["model"], row["method"]), {})[row["verdict"]] = row["proportion"]
    verdicts = list(dict.fromkeys(results.table3["verdict"]))
    axes, left, marks = _axes(6.2, 1.1 + 0.25 * len(shares)), np.zeros(len(shares)), []
    for verdict in verdicts:
        widths = np.array([cell[verdict] for cell in shares.values()])
        marks.append(axes.barh(range(len(shares)), widths, left=left, color=VERDICT_COLOURS[verdict]))
        left = left + widths
    axes.set_yticks(range(len(shares)), [f"{model}, {method_label(method)}" for model, method in shares])
    axes.set(xlim=(0, 1), xlabel="Share of judged directions")
    axes.invert_yaxis()
    return _saved(axes, marks, [OUTCOMES[verdict] for verdict in verdicts], results.status, kind)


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
