"""python -m benchmarks.voting: a million answers, beside crowd-kit (pip install crowd-kit) and pandas."""

import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from crowdkit.aggregation import MajorityVote
from crowdkit.metrics.data import alpha_krippendorff

from analysis.core.agreement import measure_agreement
from analysis.core.cleaning import VERDICTS
from analysis.core.vote import count_votes, majority_verdicts
from annotation.vocabulary import CATEGORY_HINTS
from benchmarks.measuring import command_cost, seconds, show
from tests.support.site import Site

ITEMS, VOTES, WORKERS = 200_000, 5, 500


def synthetic_answers():
    chance = np.random.default_rng(0)
    item = np.arange(ITEMS).repeat(VOTES)
    truth = chance.integers(4, size=ITEMS)[item]
    label = np.where(chance.random(len(item)) < 0.7, truth, chance.integers(4, size=len(item)))
    worker = (chance.integers(WORKERS, size=ITEMS)[item] + 7 * (np.arange(len(item)) % VOTES)) % WORKERS
    return pd.DataFrame({"task": item, "worker": worker, "label": label})


def counts_of(answers):
    unit, units = pd.factorize(answers["task"])
    return count_votes(unit, answers["label"].to_numpy(), len(units), len(VERDICTS))


def as_answers_file(answers, path):
    item, label = answers["task"].to_numpy(), answers["label"].to_numpy()
    columns = {
        "model": np.array(["alpha", "beta", "gamma"])[item % 3],
        "method": np.array(["random", "coordinate", "pca"])[item // 3 % 3],
        "direction": item // 9 + 1,
        "task": np.arange(len(item)) % VOTES + 1,
        "annotator": "person-" + answers["worker"].astype(str),
        "verdict": np.array(VERDICTS)[label],
        "category": np.where(label < 2, np.array(list(CATEGORY_HINTS))[answers["worker"] % 4], ""),
        "custom_category": "",
        "reason": np.where(label == 1, "few_sentences", ""),
        "comment": "",
    }
    pd.DataFrame(columns).sample(frac=1, random_state=0).to_csv(path, index=False)


def main():
    answers, alphas = synthetic_answers(), []
    ours, theirs = (
        seconds(lambda: majority_verdicts(counts_of(answers)), 5),
        seconds(lambda: MajorityVote().fit_predict(answers), 3),
    )
    show("majority vote", f"{ours:.3f} s", f"crowd-kit {theirs:.2f} s", f"{theirs / ours:.1f}×")
    ours = seconds(lambda: alphas.append(measure_agreement(counts_of(answers)).krippendorff_alpha), 5)
    theirs = seconds(lambda: alphas.append(alpha_krippendorff(answers)))
    assert abs(alphas[0] - alphas[-1]) < 1e-9
    show("Krippendorff's alpha", f"{ours:.3f} s", f"crowd-kit {theirs:.2f} s", f"{theirs / ours:.0f}×")

    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        path = site.folder / "answers.csv"
        as_answers_file(answers, path)
        commands = (
            [*site.command, "tables", path],
            [sys.executable, "-c", f"import pandas; pandas.read_csv({str(path)!r})"],
        )
        (ours, peak), (script, _) = (
            map(statistics.median, zip(*(command_cost(command, env=site.env) for _ in range(3)), strict=True))
            for command in commands
        )
        call = seconds(lambda: pd.read_csv(path), 3)
        show(
            "tables",
            f"{ours:.2f} s, {peak:.0f} MB",
            f"a read_csv script {script:.2f} s",
            f"{ours / script:.2f}× as long",
        )
        show("tables", "", f"the read_csv call alone {call:.2f} s", f"{ours / call:.2f}× as long")


if __name__ == "__main__":
    main()
