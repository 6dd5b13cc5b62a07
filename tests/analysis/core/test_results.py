import json

import pandas as pd
import pytest
from django.core.management import call_command
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.core import analyse, read_answers
from analysis.core.ballots import VERDICTS
from analysis.core.cleaning import REQUIRED
from analysis.formats.plain import as_json, as_text
from annotation.errors import Refused

CLEAN = """model,method,direction,task,annotator,verdict,category,custom_category,reason,comment
m,pca,1,1,ann,yes,insert_word,,,"one, two"
m,pca,1,2,bob,partial,basic_properties,,few_sentences,
m,pca,1,3,cy,no,,,,
m,pca,2,1,ann,no,,,,
m,pca,2,2,bob,not_coherent,,,,
m,pca,2,3,cy,yes,custom,tense,,
m,pca,3,,,no_effect,,,,
m,pca,4,,,,,,,
m,random,1,1,ann,yes,insert_word,,,
"""


@pytest.fixture
def results_of(tmp_path):
    def read(text):
        (tmp_path / "answers.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return analyse(read_answers(tmp_path / "answers.csv"))

    return read


def test_the_papers_answers_give_the_papers_figures(shared, capsys):
    call_command("tables", shared / "paper-answers/answers.csv", "--format", "json")
    found = json.loads(capsys.readouterr().out)
    for table, rows in json.loads((shared / "paper-answers/expected.json").read_text()).items():
        for row in rows:
            printed = row.pop("proportion")
            (ours,) = (mine["proportion"] for mine in found[table] if row.items() <= mine.items())
            assert abs(ours - printed) < 0.01, (table, row)
    best = found["comparisons"][0]
    assert (best["count"], best["other_count"], round(best["p"], 3), round(best["p_holm"], 3)) == (12, 4, 0.022, 0.067)
    assert sum(row["count"] for row in found["table2_interpretable_only"]) == 38
    assert {row["p"] for row in found["comparisons_yes_only"] if row["p"] < 0.05} == set()


def test_a_table_worked_by_hand(results_of):
    results = results_of(CLEAN)
    assert results.directions[["verdict", "tie", "category"]].values.tolist() == [
        ["yes", False, "insert_word"],
        ["partial", True, "basic_properties / insert_word"],
        ["no", True, "custom"],
        ["no_effect", False, ""],
        ["", False, ""],
    ]
    assert results.table1[["method", "count", "directions"]].values.tolist() == [["random", 1, 1], ["pca", 1, 3]]
    assert results.table1_yes_only["count"].tolist() == [1, 0]
    assert results.table3.query("method == 'pca'")["count"].tolist() == [0, 1, 1, 0, 1]
    assert results.table4.query("method == 'pca'")["proportion"].tolist() == [0.25, 0, 0.25, 0, 0.5]
    assert results.table2_interpretable_only.query("method == 'pca'")["proportion"].tolist() == [0.5, 0, 0.5, 0, 0]
    assert "Provisional: the tables rest on 4 of 5 directions" in as_text(results)


answers = st.dictionaries(
    st.tuples(
        st.sampled_from("ab"),
        st.sampled_from(["pca", "mine"]),
        st.integers(1, 2),
        st.integers(1, 2),
        st.sampled_from("xyz"),
    ),
    st.tuples(st.sampled_from(VERDICTS), st.sampled_from(["insert_word", "Tense", "custom"])),
    min_size=1,
    max_size=30,
).map(lambda given: pd.DataFrame([key + value for key, value in given.items()], columns=REQUIRED))


@settings(max_examples=25)
@given(answers, st.integers(0, 99))
def test_the_same_answers_in_any_order_give_the_same_tables(frame, seed):
    assert as_json(analyse(frame)) == as_json(analyse(frame.sample(frac=1, random_state=seed)))


@settings(max_examples=25)
@given(answers.filter(lambda frame: frame["annotator"].nunique() > 1), st.sampled_from(["paper", "yes_only"]))
def test_robustness_is_table_1_without_each_annotator_in_turn(frame, reading):
    frame, table = frame.assign(reading=reading), "table1_yes_only" if reading == "yes_only" else "table1"
    tables = pd.concat(getattr(analyse(frame[frame["annotator"] != who]), table) for who in set(frame["annotator"]))
    expected = tables.groupby(["method", "model"])["proportion"].agg(["min", "max"])
    found = analyse(frame).robustness.set_index(["method", "model"]).loc[expected.index]
    assert found[["low", "high"]].values.tolist() == expected.values.tolist()


def test_table_2_can_be_limited_to_chosen_models(shared):
    answers = read_answers(shared / "paper-answers/answers.csv")
    assert analyse(answers, ["wiki"]).table2.query("method == 'pca'")["count"].tolist() == [1, 4, 0, 0, 0]
    with pytest.raises(Refused, match="no model 'wika'"):
        analyse(answers, ["wika"])
