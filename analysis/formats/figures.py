"""Figures for a paper, as SVG or PDF, one column wide. Rows are labelled, so that none needs colour."""

import io
import threading
from functools import cache
from textwrap import fill
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.core import Results
from analysis.formats.plots import Plot
from annotation.protocol.forms.paper import OUTCOMES
from annotation.protocol.methods import method_label

COLUMN_INCHES = 3.03  # ACL's, the narrowest in common use
LINE_INCHES = 0.135
LABEL_CHARACTERS = 18
CAPTION_CHARACTERS = 48
MOST_BARS = 200
INK = "#0072B2"
VERDICT_STYLES: dict[str, dict[str, Any]] = {
    "yes": {"color": "#00456B"},
    "partial": {"color": "#56B4E9"},
    "no": {"color": "#E5E5E5"},
    "not_coherent": {"color": "#E69F00", "hatch": "////"},
    "no_effect": {"color": "white", "hatch": "...."},
}
FONTS = (
    "DejaVu Sans",
    "Noto Sans CJK SC",
    "Noto Sans CJK JP",
    "WenQuanYi Zen Hei",
    "Arial Unicode MS",
    "Microsoft YaHei",
)
INSTALLED_FONTS = [name for name in FONTS if name in font_manager.get_font_names()]
matplotlib.rcParams.update(
    {
        "text.parse_math": False,  # names are text
        "pdf.fonttype": 42,  # embedded as journals want them
        "svg.hashsalt": "latentjury",  # the same figure gives the same file
        "font.family": INSTALLED_FONTS,
        "font.size": 7,
    }
)
_drawing = threading.Lock()  # matplotlib is not thread-safe


def plot_figure(plot: Plot, status: dict[str, Any], kind: str) -> bytes:
    labels: dict[float, str] = {}
    axes = _axes()
    top = 0.0
    for panel in plot.drawn:
        title = _wrapped(panel.title, 28)
        axes.text(0.03, top + 0.2, title, va="top", weight="bold", transform=axes.get_yaxis_transform())
        top += _lines(title) + 0.4
        start = top
        for point in panel.points:
            label = _wrapped(point.label, LABEL_CHARACTERS)
            middle = top + _lines(label) / 2
            labels[middle] = label
            if point.low is not None and point.high is not None:
                axes.plot([point.low, point.high], [middle, middle], color=INK, linewidth=1)
            if point.value is not None:
                axes.plot(point.value, middle, "o", color=INK, markersize=3.5, clip_on=False)
            top += _lines(label) + 0.2
        if panel.baseline is not None:
            axes.plot([panel.baseline] * 2, [start, top], color="black", linestyle="--", linewidth=0.8)
    margin = 0.03 * (max(plot.ticks) - min(plot.ticks))
    axes.set(xlim=(min(plot.ticks) - margin, max(plot.ticks) + margin), ylim=(max(top, 1), 0))
    axes.set_xticks(list(plot.ticks), list(plot.ticks.values()))
    axes.set_yticks(list(labels), list(labels.values()))
    return _saved(axes, top, plot.caption, status, kind)


def verdicts_figure(results: Results, kind: str) -> bytes:
    shares: dict[str, dict[str, float]] = {}
    for row in results.table3.sort_values("model", kind="stable").to_dict("records"):
        shares.setdefault(f"{row['model']}, {method_label(row['method'])}", {})[row["verdict"]] = row["proportion"]
    names = list(shares)[:MOST_BARS]
    labels = [_wrapped(name, LABEL_CHARACTERS + 4) for name in names]
    axes = _axes()
    left = np.zeros(len(names))
    for verdict in dict.fromkeys(results.table3["verdict"]):
        widths = np.array([shares[name].get(verdict, 0) for name in names])
        style = {"label": OUTCOMES[verdict], "edgecolor": "black", "linewidth": 0.3, **VERDICT_STYLES[verdict]}
        axes.barh(range(len(names)), widths, left=left, **style)
        left = left + widths
    axes.set_yticks(range(len(names)), labels)
    axes.set(xlim=(0, 1), ylim=(max(len(names), 1) - 0.5, -0.5))
    caption = "Share of judged directions." + f" Only the first {MOST_BARS} are drawn." * (len(shares) > MOST_BARS)
    lines = len(names) * (max(map(_lines, labels), default=1) + 0.3)
    return _saved(axes, lines, caption, results.status, kind)


def variance_figure(cumulative: dict[str, list[float]], simulated: bool, kind: str) -> bytes:
    axes = _axes()
    for index, (model, shares) in enumerate(cumulative.items()):
        style: Any = {"linestyle": ("-", "--", ":", "-.")[index % 4], "color": (INK, "black", "#E69F00")[index % 3]}
        axes.plot(range(1, len(shares) + 1), shares, label=" " + _wrapped(model, 40), **style)
    axes.set(xlim=(0, None), ylim=(0, 1.03))
    caption = "Cumulative variance explained, by the number of principal components."
    return _saved(axes, 11, caption, {"simulated": simulated}, kind)


def _axes() -> Axes:
    axes = Figure(layout="constrained").add_subplot()
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _wrapped(text: str, characters: int) -> str:
    """A character that no installed font has becomes its code point, as in the LaTeX."""
    drawable = "".join(letter if ord(letter) in _glyphs() else f"[U+{ord(letter):04X}]" for letter in text)
    return fill(drawable, characters)


def _lines(text: str) -> int:
    return text.count("\n") + 1


@cache
def _glyphs() -> set[int]:
    fonts = [font_manager.get_font(font_manager.findfont(name)) for name in INSTALLED_FONTS]
    return {code for font in fonts for code in font.get_charmap()}


def _saved(axes: Axes, lines: float, caption: str, status: dict[str, Any], kind: str) -> bytes:
    """`lines` is the height that the axes need."""
    figure = axes.get_figure(root=True)
    assert figure
    flags = [flag.upper() for flag in ("simulated", "provisional", "incomplete") if status.get(flag)]
    if status.get("stop", "never") != "never":
        flags.append(f"stop rule: {status['stop']}")
    if flags:
        figure.suptitle(", ".join(flags), color="#B00020", fontsize=7)
    caption = _wrapped(caption, CAPTION_CHARACTERS)
    figure.supxlabel(caption, fontsize=7)
    if names := axes.get_legend_handles_labels()[1]:
        columns = 2 if max(map(len, names)) <= LABEL_CHARACTERS else 1
        axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=columns, frameon=False, borderaxespad=0)
        lines += 1.3 * sum(map(_lines, names)) / columns + 1
    figure.set_size_inches(COLUMN_INCHES, min(100, LINE_INCHES * (max(lines, 2) + _lines(caption) + 4)))
    content = io.BytesIO()
    with _drawing:
        figure.savefig(content, format=kind, metadata={"Date" if kind == "svg" else "CreationDate": None})
    return content.getvalue()
