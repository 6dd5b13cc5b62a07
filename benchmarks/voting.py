"""python -m benchmarks.voting: a million answers, beside crowd-kit (pip install crowd-kit) and pandas."""

import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from crowdkit.aggregation import MajorityVote
from crowdkit.metrics.data import alpha_krippendorff

from analysis.core import analyse
from analysis.core.ballots import VERDICTS
from annotation.protocol.forms.paper import CATEGORY_HINTS
from benchmarks.measuring import command_cost, seconds, show
from tests.support.site import Site

ITEMS = 200_000
VOTES = 5
WORKERS = 500


def synthetic_answers():
    chance = np.random.default_rng(0)
    item = np.arange(ITEMS).repeat(VOTES)
    truth = chance.integers(4, size=ITEMS)[item]
    label = np.where(chance.random(len(item)) < 0.7, truth, chance.integers(4, size=len(item)))
    worker = (chance.integers(WORKERS, size=ITEMS)[item] + 7 * (np.arange(len(item)) % VOTES)) % WORKERS
    return pd.DataFrame({"task": item, "worker": worker, "label": label})


def as_our_table(answers):
    item = answers["task"].to_numpy()
    label = answers["label"].to_numpy()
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
    return pd.DataFrame(columns)


def with_questions(table):
    """A scale, and after Yes or Partially a text, of which there are about 20,000 different ones."""
    chance = np.random.default_rng(1)
    texts = "more like topic " + pd.Series(chance.zipf(1.3, len(table)) % 50_000, table.index).astype(str)
    is_asked = table["verdict"].isin(["yes", "partial"])
    return table.assign(scale_fluency=chance.integers(1, 4, len(table)), text_change=texts.where(is_asked, ""))


def main():
    table = as_our_table(synthetic_answers()).sample(frac=1, random_state=0)
    # Each side gets the same names as text, in the columns that it asks for.
    task = table["model"] + "/" + table["method"] + "/" + table["direction"].astype(str)
    answers = pd.DataFrame({"task": task, "worker": table["annotator"], "label": table["verdict"]})
    ours = seconds(lambda: analyse(table).table1, 5)
    theirs = seconds(lambda: MajorityVote().fit_predict(answers), 5)
    show("analyse(df).table1", f"{ours:.3f} s", f"crowd-kit {theirs:.2f} s", f"{theirs / ours:.1f}×")
    coded = synthetic_answers()
    theirs = seconds(lambda: MajorityVote().fit_predict(coded), 5)
    show("", "", f"crowd-kit on ready-coded integers {theirs:.2f} s", f"{theirs / ours:.1f}×")
    alphas = []
    ours = seconds(lambda: alphas.append(analyse(table).agreement["krippendorff_alpha"][0]), 5)
    theirs = seconds(lambda: alphas.append(alpha_krippendorff(answers)))
    assert abs(alphas[0] - alphas[-1]) < 1e-9
    show("analyse(df).agreement", f"{ours:.3f} s", f"crowd-kit {theirs:.2f} s", f"{theirs / ours:.0f}×")

    with tempfile.TemporaryDirectory() as folder, Site(Path(folder)) as site:
        path = site.folder / "answers.csv"
        table.to_csv(path, index=False)
        commands = (
            [*site.command, "tables", path],
            [sys.executable, "-c", f"import pandas; pandas.read_csv({str(path)!r})"],
        )
        (ours, peak), (script, _) = (
            map(statistics.median, zip(*(command_cost(command, env=site.env) for _ in range(3)), strict=True))
            for command in commands
        )
        asked = site.folder / "asked.csv"
        with_questions(table).to_csv(asked, index=False)
        runs = [command_cost([*site.command, "tables", asked], env=site.env) for _ in range(3)]
        show("tables, with two own questions", "{:.2f} s, {:.0f} MB".format(*sorted(runs)[1]))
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
