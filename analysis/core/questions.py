"""The replies to a study's own questions. As everywhere, the unit of an interval is the direction."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from analysis.core.ballots import Ballots, Replies
from analysis.core.inference import mean_interval, wilson_interval
from analysis.core.vote import count_votes

COMMONEST_TEXTS = 10
# Beside the first four and `directions`, a cell has only those of its question's kind.
COLUMNS = ["question", "model", "method", "answers", "directions"]
FIGURES = {"scale": ["mean", "low", "high"], "choice": ["counts", "shares"], "text": ["counts", "named"]}


def question_table(ballots: Ballots) -> pd.DataFrame:
    rows = []
    cells = list(_cells(ballots)) if ballots.replies else []
    for replies in ballots.replies:
        summarise = {"scale": _scale, "choice": _choice, "text": _text}[replies.question.kind]
        for model, method, answers in cells:
            codes = replies.codes[answers]
            directions = ballots.direction[answers]
            given = codes >= 0
            unit, units = pd.factorize(directions[given])
            row: dict[str, Any] = {"question": replies.question.name, "model": model, "method": method}
            row |= {"answers": len(unit), "directions": len(units)}
            rows.append(row | summarise(replies, unit, codes[given], directions))
    figures = list(dict.fromkeys(name for names in FIGURES.values() for name in names))
    return pd.DataFrame(rows, columns=[*COLUMNS, *figures])


def agreement_table(ballots: Ballots) -> pd.DataFrame:
    """Among people who read the same task, if any did, and otherwise among the replies to one direction."""
    rows = []
    for replies in ballots.replies:
        given = replies.codes >= 0
        is_by_task = np.bincount(ballots.task[given]).max(initial=0) > 1
        unit = (ballots.task if is_by_task else ballots.direction)[given]
        row = {"question": replies.question.name, "unit": "task" if is_by_task else "direction"}
        rows.append(row | _agreement(unit, replies.codes[given], is_interval=replies.question.kind == "scale"))
    return pd.DataFrame(rows, columns=["question", "unit", "units", "answers", "raw", "krippendorff_alpha"])


def _cells(ballots: Ballots) -> Iterator[tuple[str, str, np.ndarray]]:
    """Each model and method, decoys last, with the places of its answers."""
    groups = ballots.directions.groupby(["decoy", "method", "model"], observed=True)
    cell = groups.ngroup().to_numpy(np.int16)[ballots.direction]
    ends = np.bincount(cell, minlength=groups.ngroups).cumsum()
    for (_, method, model), answers in zip(
        groups.size().index, np.split(cell.argsort(kind="stable"), ends[:-1]), strict=True
    ):
        yield model, method, answers


def _scale(replies: Replies, unit: np.ndarray, codes: np.ndarray, _: np.ndarray) -> dict[str, Any]:
    if not len(unit):
        return {}
    means = np.bincount(unit, codes + 1) / np.bincount(unit)
    low, high = mean_interval(means, 1, len(replies.values))
    return {"mean": means.mean(), "low": low, "high": high}


def _choice(replies: Replies, unit: np.ndarray, codes: np.ndarray, _: np.ndarray) -> dict[str, Any]:
    counts = count_votes(unit, codes, unit.max(initial=-1) + 1, len(replies.values))
    shares = {}
    for option, of_directions in zip(replies.values, counts.T / np.bincount(unit), strict=True):
        if len(of_directions):
            shares[option] = _share(of_directions.mean(), *mean_interval(of_directions))
    return {"counts": dict(zip(replies.values, counts.sum(axis=0).tolist(), strict=True)), "shares": shares}


def _text(replies: Replies, unit: np.ndarray, codes: np.ndarray, directions: np.ndarray) -> dict[str, Any]:
    """The commonest texts, and the share of the answered directions that got any."""
    texts, counts = np.unique_counts(codes)
    commonest = np.argsort(-counts, kind="stable")[:COMMONEST_TEXTS]
    named = unit.max(initial=-1) + 1
    answered = len(pd.unique(directions))
    low, high = wilson_interval(np.array(named), np.array(answered))
    return {
        "counts": {replies.values[texts[index]]: int(counts[index]) for index in commonest},
        "named": _share(named / answered if answered else np.nan, low, high),
    }


def _share(*figures: Any) -> dict[str, float | None]:
    return {
        name: None if np.isnan(value) else float(value)
        for name, value in zip(("share", "low", "high"), figures, strict=True)
    }


def _agreement(unit: np.ndarray, codes: np.ndarray, is_interval: bool) -> dict[str, Any]:
    """Without a matrix of counts, since texts can be as many as the answers."""
    paired = np.bincount(unit)[unit] > 1
    unit = pd.factorize(unit[paired])[0]
    codes = codes[paired]
    if not len(unit):
        return {"units": 0, "answers": 0}
    sizes = np.bincount(unit)
    values = codes.max() + 1
    pairs, counts = np.unique_counts(unit * values + codes)
    squares = np.bincount(pairs // values, counts**2)
    if is_interval:
        within = sizes * np.bincount(unit, codes**2) - np.bincount(unit, codes) ** 2
        overall = len(codes) ** 2 * codes.var()
    else:
        within = sizes**2 - squares
        overall = len(codes) ** 2 - np.square(np.bincount(codes)).sum()
    return {
        "units": len(sizes),
        "answers": len(unit),
        "raw": np.mean((squares - sizes) / (sizes * (sizes - 1))),
        "krippendorff_alpha": 1 - (len(codes) - 1) * (within / (sizes - 1)).sum() / overall if overall else np.nan,
    }
