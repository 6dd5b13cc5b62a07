"""python -m benchmarks.power [CROWD_FOLDER...]: the score test's false positives, coverage and power.

A folder has answers.csv (task, worker, label) and truth.csv (task, label). Label 1 counts as Yes, and any other as No.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.core.inference import fisher_exact, mean_interval
from analysis.core.scores import Stratum, estimate_difference, permutation_p
from annotation.protocol.stopping import is_decided
from benchmarks.measuring import show

RUNS = 2000
ANSWERS = 5
PANEL = 12
LENIENCY = 0.8  # the standard deviation of annotators' thresholds, in that of their noise
# The mean and the standard deviation of how plain a method's directions are, and their number.
DESIGNS = {
    "20 and 20 directions": ((0, 1, 20), (0, 1, 20)),
    "12 and 12, near 0": ((-2, 0.7, 12), (-2, 0.7, 12)),
    "12 and 12, near 1": ((2.5, 0.7, 12), (2.5, 0.7, 12)),
    "20 varied and 20 similar": ((0, 2, 20), (0, 0.2, 20)),
    "6 varied and 30 similar": ((0, 2, 6), (0, 0.2, 30)),
}


def answers_to(chance, panel, mean, spread, count):
    """Scores of 0, ½ or 1, from different people for each direction."""
    people = chance.random((count, len(panel))).argsort(axis=1)[:, :ANSWERS]
    seen = chance.normal(mean, spread, (count, 1)) + panel[people] + chance.normal(size=(count, ANSWERS))
    return ((seen > -0.5) * 1.0 + (seen > 0.5)) / 2


def scores_of(answers, stop):
    if stop == "never":
        return answers.mean(axis=1)
    positive = (answers > 0).cumsum(axis=1)
    negative = np.arange(1, ANSWERS + 1) - positive
    last = is_decided(stop, positive, negative, ANSWERS).argmax(axis=1)
    return (positive > negative)[np.arange(len(answers)), last].astype(float)


def calibration(chance):
    show("design", "stop", "false positives at 5%", "a score's interval covers", "a difference's interval covers")
    for name, methods in DESIGNS.items():
        # Under a stop rule, methods of unequal spread really differ in their majorities.
        for stop in ("never", "settled", "lead") if methods[0] == methods[1] else ("never",):
            found = []
            for _ in range(RUNS):
                panel = chance.normal(0, LENIENCY, PANEL)
                panel -= panel.mean()  # an interval speaks for its own panel
                first, second = (scores_of(answers_to(chance, panel, *method), stop) for method in methods)
                truth = scores_of(answers_to(chance, panel, *methods[0][:2], 3000), stop).mean()
                strata = [Stratum("m", first, second)]
                low, high = mean_interval(first)
                difference = estimate_difference(strata)
                found.append(
                    (permutation_p(strata) <= 0.05, low <= truth <= high, difference["low"] <= 0 <= difference["high"])
                )
            show(name, stop, *(f"{share:.1%}" for share in np.mean(found, axis=0)))


def power(chance, folder, runs=500):
    """Of 20 directions × 5 answers, of which 60% and 25% are truly positive, at a level of 0.05 / 3."""
    answers = pd.read_csv(folder / "answers.csv")
    votes = (answers["label"] == 1).groupby(answers["task"]).agg(list)
    is_positive = pd.read_csv(folder / "truth.csv").set_index("task")["label"][votes.index] == 1
    pools = [votes[~is_positive].tolist(), votes[is_positive].tolist()]

    def method(share):
        items = [pools[int(chance.random() < share)] for _ in range(20)]
        return np.array([chance.permutation(pool[chance.integers(len(pool))])[:ANSWERS].mean() for pool in items])

    found = []
    for _ in range(runs):
        strata = [Stratum(model, method(0.6), method(0.25)) for model in "abc"]
        majorities = [int((side > 0.5).sum()) for side in (strata[0].first, strata[0].second)]
        found.append(
            (fisher_exact(majorities[0], 20, majorities[1], 20), permutation_p(strata[:1]), permutation_p(strata))
        )
    show(folder.name, *(f"{share:.2f}" for share in np.mean(np.array(found) <= 0.05 / 3, axis=0)))


def main(*folders):
    chance = np.random.default_rng(0)
    calibration(chance)
    show("answers", "Fisher on majorities", "scores", "scores, pooled over three models")
    for folder in folders:
        power(chance, Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
