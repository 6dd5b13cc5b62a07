import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from analysis.core.agreement import measure_agreement
from analysis.core.ballots import VERDICTS
from analysis.core.inference import fisher_exact, holm, wilson_interval
from analysis.core.power import detectable_difference
from analysis.core.vote import count_votes, majority_verdicts, plurality_shares


def verdict_of(votes):
    verdicts, tied = majority_verdicts(np.array([[votes.count(verdict) for verdict in VERDICTS]]))
    return VERDICTS[verdicts[0]], bool(tied[0])


@settings(max_examples=400)
@given(st.lists(st.sampled_from(VERDICTS), min_size=1, max_size=9))
def test_the_vote_is_the_protocols(votes):
    counts = Counter(votes)
    leader, most = counts.most_common(1)[0]
    positive = counts["yes"] + counts["partial"]
    cautious, bold = ("partial", "yes") if 2 * positive > len(votes) else ("no", "not_coherent")
    tied = 2 * positive == len(votes) or counts[cautious] == counts[bold]
    expected = (
        (leader, False) if 2 * most > len(votes) else (bold if counts[bold] > counts[cautious] else cautious, tied)
    )
    assert verdict_of(votes) == expected


@pytest.mark.parametrize(
    ("votes", "outcome"),
    [
        ("yes partial partial no no", ("partial", False)),
        ("yes yes no no not_coherent", ("no", False)),
        ("yes yes partial partial no", ("partial", True)),
        ("yes not_coherent", ("not_coherent", True)),
    ],
)
def test_split_votes_worked_by_hand(votes, outcome):
    assert verdict_of(votes.split()) == outcome


@pytest.mark.parametrize("name", ["bluebirds", "ducks", "weather", "mozafari"])
def test_votes_and_agreement_match_the_references_on_real_crowds(shared, name):
    folder = shared / "crowd" / name
    answers, expected = pd.read_csv(folder / "answers.csv"), json.loads((folder / "expected.json").read_text())
    units, tasks = pd.factorize(answers["task"])
    truth = pd.read_csv(folder / "truth.csv", index_col="task")["label"].loc[tasks].to_numpy()
    counts = count_votes(units, answers["label"].to_numpy(), len(tasks), len(expected["labels"]))
    right = plurality_shares(counts)[range(len(tasks)), truth]
    found = [np.mean(right == 1), right.mean(), np.mean(right > 0)]
    assert found == pytest.approx(
        [expected["majority_vote"][f"accuracy_ties_{rule}"] for rule in ("wrong", "split", "best")]
    )
    if counts.shape[1] == 2:
        verdicts, tied = majority_verdicts(np.column_stack([counts[:, 1], 0 * truth, counts[:, 0], 0 * truth]))
        assert tied.sum() == expected["majority_vote"]["ties"]
        assert np.mean(((verdicts == 0) == truth) & ~tied) == pytest.approx(found[0])
    agreement = measure_agreement(counts)
    assert agreement.krippendorff_alpha == pytest.approx(expected["krippendorff_alpha_nominal"], abs=1e-10)
    assert agreement.gwet_ac1 == pytest.approx(expected["gwet_ac1"], abs=1e-10)


def test_undefined_agreement_says_why():
    assert "no direction has two answers" in measure_agreement(np.eye(4)).note
    unanimous = measure_agreement(np.array([[0, 0, 5, 0], [0, 0, 3, 0]]))
    assert (unanimous.raw, unanimous.krippendorff_alpha, unanimous.gwet_ac1) == (1, None, 1)
    assert "every answer is the same" in unanimous.note


count_of = st.integers(1, 300).flatmap(lambda trials: st.tuples(st.integers(0, trials), st.just(trials)))


@given(count_of, count_of)
def test_fisher_and_wilson_match_scipy_and_statsmodels(a, b):
    table = [[hits, trials - hits] for hits, trials in (a, b)]
    assert fisher_exact(*a, *b) == pytest.approx(stats.fisher_exact(table).pvalue, rel=1e-6)
    assert [float(end) for end in wilson_interval(*map(np.array, a))] == pytest.approx(
        proportion_confint(*a, method="wilson")
    )


@settings(max_examples=10)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_holm_matches_statsmodels(p_values):
    assert holm(np.array(p_values)) == pytest.approx(multipletests(p_values, method="holm")[1])


@pytest.mark.parametrize("size", [3, 5, 20, 47])
def test_the_detectable_lead_is_the_first_that_scipy_finds_significant(size):
    def first(weaker):
        for lead in range(size + 1):
            low = weaker(lead)
            if stats.fisher_exact([[low + lead, size - low - lead], [low, size - low]]).pvalue <= 0.05 / 3:
                return lead
        return None

    found = detectable_difference(size, methods=3)
    assert (found.over_nothing, found.mid_range) == (first(lambda _: 0), first(lambda lead: (size - lead) // 2))
