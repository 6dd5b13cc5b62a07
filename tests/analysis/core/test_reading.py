import pandas as pd
import pytest
from hypothesis import strategies as st

from analysis.core import analyse, read_answers
from analysis.core.ballots import VERDICTS
from analysis.core.cleaning import REQUIRED
from analysis.formats.plain import as_json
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


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        ("\n" + CLEAN).replace("\n", "\r"),
        CLEAN.replace('"one, two"', "one, two, three"),
        CLEAN.replace('"one, two"', '"one, no,\ntwo"'),
        'Results, "final"\n\n,,,\n' + CLEAN,
        "\n\n" + CLEAN.replace("\nm,pca,2", "\n\n,,,,,,,,,\nm,pca,2") + "\n\n",
        CLEAN.replace("model,method", "Model ,METHOD")
        .replace("pca", "PCA")
        .replace("yes", "Yes")
        .replace("ann,n", "Ann,n"),
        CLEAN.replace("not_coherent", "Incorrect text")
        .replace("partial", "Partially")
        .replace("insert_word", "Inserted word"),
        CLEAN.replace(",1,", ",1.0,").replace(",,", ",NA,"),
        CLEAN.replace("cy,no,,", "cy,no,specific_structure,"),
        CLEAN.replace(",,,,\n", "\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("ann,no", "\uff41nn,no").replace("m,pca,2", "m,\uff50ca,2"),
        CLEAN.replace("m,random", "\ufeff" + CLEAN.splitlines()[0] + "\nm,random"),
    ],
    ids=range(17),
)
def test_a_file_as_people_save_it_gives_the_same_tables(results_of, saved):
    assert as_json(results_of(saved)) == as_json(results_of(CLEAN))


def test_a_dataframe_from_pandas_gives_the_same_tables(results_of, tmp_path):
    assert as_json(results_of(CLEAN)) == as_json(analyse(pd.read_csv(tmp_path / "answers.csv")))


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ("Title\n\n" + CLEAN.replace("cy,no", "cy,Banana"), "Row 6: the verdict 'Banana' is not one of"),
        (CLEAN.replace("verdict", "answer"), "lacks the column verdict"),
        (CLEAN.replace("comment", "Verdict"), "column verdict twice"),
        (CLEAN + "m,pca,1,2,BOB,no,,,,", "Row 11 repeats the answer of row 3: .*'BOB'"),
        (CLEAN.replace("1,3,cy", "1.5,3,cy"), r"Row 4: the direction '1\.5' is not a whole number"),
        (CLEAN.replace("1,3,cy", "1,,cy"), "Row 4: the task '' is not a whole number"),
        (CLEAN.replace("cy,no", ",no"), "Row 4: the annotator is empty"),
        (CLEAN.replace("cy,no", "cy,"), "Row 4: the verdict '' is not one of"),
        (CLEAN.replace("m,pca,1,3", ",pca,1,3"), "Row 4: the model is empty"),
        (CLEAN + "m,pca,3,1,ann,no,,,,", "Row 11: .* another row marks no_effect"),
        (CLEAN + 'm,pca,4,1,ann,no,,,,"open', "not a readable table"),
        (CLEAN.replace("cy,no,,,,", 'cy,no,,,,"odd').replace("tense,,", 'tense,,5" tall'), "Row 4 .* quotation mark"),
        (",".join(REQUIRED) + "\nm,pca,1,1,ann,yes,tense, number", "Row 2 .* more cells"),
        (CLEAN + CLEAN.replace("direction,task", "task,direction"), "Row 11: the verdict 'verdict'"),
        (CLEAN.splitlines()[0], "no answers"),
        ("", "lacks the column model"),
        (CLEAN.replace("ann", "Zoë", 2).encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
    ids=range(18),
)
def test_a_faulty_file_is_refused_by_row_and_value(results_of, saved, message):
    with pytest.raises(Refused, match=message):
        results_of(saved)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("m,pca,1,3", "m,PCA.,1,3"), "both 'pca' and 'PCA.' as a method"),
        (CLEAN.replace("custom_category", "offered_categories"), "Row 7: the offered_categories 'tense' is not a JSON"),
    ],
    ids=range(2),
)
def test_names_that_may_be_slips_are_not_guessed_at(results_of, text, message):
    with pytest.raises(Refused, match=message):
        results_of(text)


def test_names_that_look_like_numbers_stay_text(results_of):
    results = results_of(",".join(REQUIRED) + "\n0.5,4,1,1,007,no,\n1.0,-4,1,1,7,no,\n1.0,-4,1,1,007,no,")
    assert (results.models, results.methods, results.status["annotators"]) == (["0.5", "1.0"], ["-4", "4"], 2)


@pytest.mark.parametrize(
    ("name", "cause"), [("a.xlsx", "workbook"), ("a.csv.gz", "compressed"), ("a.csv", "not UTF-8")]
)
def test_a_file_that_is_not_text_is_refused_by_what_its_name_says(tmp_path, name, cause):
    (tmp_path / name).write_bytes(b"PK\x03\x04\x8b\xff")
    with pytest.raises(Refused, match=f"{name} is (a spreadsheet )?{cause}"):
        read_answers(tmp_path / name)
