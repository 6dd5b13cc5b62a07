from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from analysis.core import analyse
from analysis.core.agreement import measure_agreement
from analysis.core.concepts import sign_flip_p
from analysis.core.inference import mean_interval
from analysis.core.scores import Stratum, permutation_p
from analysis.formats.conclusions import conclusions
from annotation.errors import Refused
from annotation.lib.student import t_quantile
from annotation.protocol.rules import Rules
from annotation.protocol.sizing import ANSWER_SPREAD, DIRECTION_SPREAD, Comparison, Plan, describe_sizing

VERDICTS = {"y": "yes", "p": "partial", "n": "no", "x": "not_coherent"}
scores = st.lists(st.sampled_from([0, 0.1, 0.5, 0.9, 1]), min_size=3, max_size=6).map(np.array)


def table(cells, **columns):
    """From each model and method's directions, each written as its answers' letters."""
    rows = []
    for (model, method), directions in cells.items():
        for number, answers in enumerate(directions.split(), 1):
            rows += [
                (model, method, number, task, f"a{task}", VERDICTS[letter], "")
                for task, letter in enumerate(answers, 1)
            ]
    names = ["model", "method", "direction", "task", "annotator", "verdict", "category"]
    return pd.DataFrame(rows, columns=names).assign(**columns)


@pytest.mark.parametrize(
    ("columns", "score"), [({}, (2 / 3 + 1 / 4) / 2), ({"reading": "yes_only"}, 1 / 6), ({"stop": "lead"}, 0.5)]
)
def test_a_methods_score_is_the_mean_over_its_directions(columns, score):
    found = analyse(table({("m", "pca"): "ypp px"}, **columns)).scores.iloc[0]
    assert (found["score"], np.isnan(found["low"])) == (pytest.approx(score), True)


@pytest.mark.parametrize("freedom", [4, 9, 30, 5000])
def test_students_quantile_is_scipys(freedom):
    assert t_quantile(0.975, freedom) == pytest.approx(stats.t.ppf(0.975, freedom), rel=1e-3)


@settings(max_examples=25)
@given(scores, scores)
def test_shuffling_gives_the_p_of_all_arrangements(first, second):
    def t(one, other):
        return (
            abs(one.mean() - other.mean())
            / max(one.var(ddof=1) / len(one) + other.var(ddof=1) / len(other), 1e-10) ** 0.5
        )

    both = np.concatenate([first, second])
    ways = [t(both[list(chosen)], np.delete(both, chosen)) for chosen in combinations(range(len(both)), len(first))]
    assert permutation_p([Stratum("m", first, second)]) == pytest.approx(
        np.mean(np.array(ways) >= t(first, second) * (1 - 1e-6) - 1e-9), abs=0.02
    )


def test_flipping_signs_gives_the_exact_p():
    differences = np.array([1, 0.5, 0.5, 0.5, -0.5, 0, 1, 0.25])
    exact = stats.permutation_test((differences,), np.mean, permutation_type="samples").pvalue
    assert sign_flip_p(differences) == pytest.approx(exact, abs=0.012)


def test_a_lenient_model_does_not_pass_for_a_good_method():
    cells = {
        ("easy", "pca"): "y " * 30,
        ("easy", "random"): "y " * 3,
        ("hard", "pca"): "n " * 3,
        ("hard", "random"): "n " * 30,
    }
    found = analyse(table(cells)).score_comparisons.iloc[0]
    assert (found["difference"], found["p"]) == (0, 1)


def test_models_that_disagree_are_named():
    cells = {("a", "pca"): "y " * 9, ("a", "random"): "n " * 9, ("b", "pca"): "p " * 9, ("b", "random"): "y " * 9}
    assert "The models disagree: it runs from -0.50 on b to 1.00 on a." in conclusions(analyse(table(cells)))[0]


def test_methods_that_share_no_round_get_a_difference_and_no_test():
    joined = pd.concat([table({("m", "pca"): "y " * 9}, round="one"), table({("m", "random"): "n " * 9}, round="two")])
    results = analyse(joined)
    assert (results.score_comparisons["difference"][0], results.score_comparisons["p"].isna().all()) == (1, True)
    assert conclusions(results) == ["Methods that share no round are not compared, since their panels differ."]


def test_very_many_pairs_are_tested_by_an_approximation_that_says_so():
    cells = {(f"m{model}", f"k{method}"): "y p n" for model in range(7) for method in range(10)}
    assert set(analyse(table(cells)).score_comparisons["test"]) == {"normal approximation"}


@pytest.mark.parametrize("rate", [0.02, 0.1, 0.5, 0.97])
def test_intervals_cover_also_near_the_ends(rate):
    samples = np.random.default_rng(0).random((400, 12)) < rate
    assert np.mean([low <= rate <= high for low, high in map(mean_interval, samples)]) >= 0.93


def test_the_difference_that_sizing_promises_is_found_four_times_in_five():
    difference = Comparison(20, 20, models=1, answers=5, among=3).detectable(Rules(name="s"))
    first, second = np.random.default_rng(0).normal(
        0, (DIRECTION_SPREAD**2 + ANSWER_SPREAD**2 / 5) ** 0.5, (2, 20, 4000)
    )
    assert np.mean(stats.ttest_ind(first + difference, second).pvalue <= 0.05 / 3) == pytest.approx(0.8, abs=0.025)


@pytest.mark.parametrize(
    ("methods", "count", "settings", "said"),
    [
        (["pca", "ica"], 20, {}, "More directions would make another claim"),
        (["pca", "random"], 20, {}, "Twice the directions by Random, which are a sample"),
        (["pca", "random"], 20, {"stop": "lead"}, "Yes and Partially are merged"),
        (["pca", "random"], 3, {}, "unlikely to be significant, however large"),
        (["pca"], 20, {"decoys": 9}, "Between a method and the decoys, a true difference"),
        (["pca"], 20, {}, "nothing to compare"),
        (["pca"], 20, {"form": "concept", "levels": [0, 1]}, "add random directions"),
    ],
)
def test_sizing_says_what_fits_the_study(methods, count, settings, said):
    plan = Plan(Rules(name="s", **settings), {("m", method): count for method in methods}, 5, {"random"})
    assert said in " ".join(describe_sizing(plan))


def test_a_questions_agreement_is_krippendorffs():
    answers = table(
        {("m", "pca"): "yyy yy yyyy y"}, scale_a=[1, 1, 2, 3, 3, 1, 2, 2, 4, 4], choice_b=list("aabccabbdd")
    )
    interval, nominal = analyse(answers).question_agreement.to_dict("records")
    expected = measure_agreement(pd.crosstab(answers["direction"], answers["choice_b"]).to_numpy())
    assert (nominal["raw"], nominal["krippendorff_alpha"]) == pytest.approx((expected.raw, expected.krippendorff_alpha))
    units = [[1, 1, 2], [3, 3], [1, 2, 2, 4]]
    within = sum(np.square(np.subtract.outer(unit, unit)).sum() / (len(unit) - 1) for unit in units) / 9
    overall = np.square(np.subtract.outer(*[np.concatenate(units)] * 2)).sum() / (9 * 8)
    assert interval["krippendorff_alpha"] == pytest.approx(1 - within / overall)


def test_a_column_that_only_looks_like_a_question_is_ignored_and_a_described_one_is_checked():
    answers = table({("m", "pca"): "yy"}, scale_factor=[0.5, 4])
    assert analyse(answers).questions.empty
    with pytest.raises(Refused, match=r"Row 0: the scale_factor '0\.5' is not a number from 1 to 2"):
        analyse(answers.assign(questions='[{"name": "factor", "text": "How?", "scale": ["a", "b"]}]'))
