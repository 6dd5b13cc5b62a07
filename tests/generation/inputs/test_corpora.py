import json
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow
import pytest
from django.core.management import CommandError, call_command
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet
from safetensors.numpy import save_file

from annotation.errors import Refused
from annotation.models import Round
from annotation.protocol.study import parse_study
from generation.inputs.checkpoints import STARTER
from generation.inputs.corpora import Corpus, draw, find_corpus
from generation.inputs.hub import HubAddress
from generation.inputs.vectors import read_vectors
from tests.support.tasks import task_lines

MODEL = '\n[[models]]\nname = "m"\ncheckpoint = "starter:captions"\n'
SENTENCES = ['"Stop," she said.', "Zoë runs; far."]


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("study", "message"),
    [
        ("direction = 5" + MODEL, "direction: there is no such key"),
        (MODEL + "corpos = 'x'", r"models\[1\]\.corpos: there is no such key"),
        ("directions = '20'" + MODEL, "directions: must be a valid integer, not '20'"),
        ("directions = 0" + MODEL, "directions: must be greater"),
        ("directions = 300" + MODEL, "directions: 300 is more than the 256 latent dimensions of m"),
        ("methods = ['pca', 'svd']" + MODEL, "methods: 'svd' is not one of"),
        ("methods = ['pca', 'pca']" + MODEL, "methods: has 'pca' twice"),
        ("stop = 'soon'" + MODEL, "stop: must be 'never', 'settled' or 'lead'"),
        ("magnitude = -1" + MODEL, "magnitude: must be"),
        ("magnitude = {pca = 5}" + MODEL, "magnitude: 'random' has none"),
        ("answers_per_task = 13" + MODEL, "answers_per_task"),
        ("directions = 10000\ntasks_per_direction = 100" + MODEL, "the limit is 1,000,000"),
        ("categories = ['Tense', 'N/A']" + MODEL, "categories: .*'N/A'"),
        ("", "models: this key is required"),
        (MODEL + MODEL, "models: has 'm' twice"),
        (MODEL.replace("starter:captions", "gone"), r"models\[1\]\.checkpoint: .*gone does not exist"),
        (MODEL + "corpus = 'gone.txt'", r"models\[1\]\.corpus: .*gone\.txt does not exist"),
        (MODEL + "corpus = 'empty.txt'", r"models\[1\]\.corpus: empty\.txt has 0 distinct sentences"),
        (MODEL + "corpus = 'few.txt'", r"models\[1\]\.corpus: few\.txt has 1 distinct .* needs 80"),
        ("seed = ", "not valid TOML"),
    ],
    ids=range(20),
)
def test_a_faulty_study_is_refused_before_any_work_by_its_field(tmp_path, study, message):
    (tmp_path / "empty.txt").write_text("\n\n")
    (tmp_path / "few.txt").write_text("The same.\n" * 200)
    (tmp_path / "study.toml").write_text(f'name = "s"\n{study}', encoding="utf-8-sig")
    with pytest.raises(CommandError, match=message):
        call_command("create_round", tmp_path / "study.toml")
    assert not Round.objects.exists()


def test_the_bundled_studies_have_the_papers_shape():
    starter, paper = (parse_study((STARTER / f"{name}.toml").read_text(), name) for name in ("starter", "paper"))
    assert starter.task_count == paper.task_count == 900
    assert [paper.magnitude_of(paper.models[0], method) for method in paper.methods] == [10, 10, 5]
    assert (paper.max_sentences, paper.mark_changes) == (20, False)


@pytest.mark.parametrize(
    ("name", "text", "column"),
    [
        ("a.txt", '\ufeff"Stop," she  said.\r\n\r\nZoë runs; far.', None),
        ("a.csv", 'id,Text\n1,"""Stop,"" she said."\n2,\n3,Zoë runs; far.\n', None),
        ("a.CSV", 'My corpus\n\nid;My words\n1;"""Stop,"" she said."\n;\n3;"Zoë runs; far."\n', "my_words"),
        ("snli.txt", 'label\tsentence1\tsentence2\nx\t"Stop," she said.\ty\n\nx\tZoë runs; far.\t"y\n', None),
        ("snli.jsonl", "\n\n".join(json.dumps({"sentence1": text, "sentence2": "no"}) for text in SENTENCES), None),
        ("a.ndjson", "\n\n".join(json.dumps({"text": text}) for text in SENTENCES), None),
        ("records.txt", "\n\n".join(json.dumps({"id": 1, "text": text}) for text in SENTENCES), None),
        ("a.json", json.dumps([{"text": text} for text in [*SENTENCES, None]], indent=1), None),
        ("strings.json", json.dumps(["", *SENTENCES]), None),
        ("yelp.txt", '0\t"Stop," she said.\n\n1\tZoë runs; far.\n', 2),
        ("a.csv", '"1","""Stop,"" she said."\n"2",""\n"1","Zoë runs; far."\n', 2),
        ("a.csv", 'id,text\n1,"""Stop,"" she said."\n2,\n3,Zoë runs; far.\n', 2),
        ("pandas.tsv", 'id\ttext\tn\n1\t"""Stop,""\nshe said."\t5\n2\t\t1\n3\tZoë runs; far.\t4\n', None),
        ("a.csv", 'text,page\n"""Stop,"" she said.",' + "x" * 200_000 + "\n,\nZoë runs; far.,\n", None),
    ],
    ids=range(14),
)
def test_a_corpus_is_read_as_people_save_it(tmp_path, name, text, column):
    (tmp_path / name).write_bytes(text.encode())
    corpus = Corpus(tmp_path / name, column)
    assert (list(corpus), corpus.blank) == (SENTENCES, 1)


def test_parquet_columns_are_read_and_unusable_cells_counted(tmp_path):
    parquet.write_table(
        pyarrow.table({"label": [0] * 4, "premise": [*SENTENCES, None, "x" * 1001]}), tmp_path / "a.parquet"
    )
    corpus = Corpus(tmp_path / "a.parquet")
    assert (list(corpus), corpus.blank, corpus.too_long) == (SENTENCES, 1, 1)
    with pytest.raises(Refused, match=r"a\.parquet has no column 'body'\. Its columns are: label, premise"):
        list(Corpus(tmp_path / "a.parquet", "body"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"id,body\n1,x", "needs `column` .* id, body"),
        ("a.csv", b"text\nOne, two.", "Row 2 of a.csv has more cells"),
        ("a.jsonl", b'{"text": "x"}\n{"body": "y"}', "Line 2 of a.jsonl has no column 'text'"),
        ("a.csv", b'id,text\n1,"Open\n2,b\n', "not a readable table"),
        ("a.json", b'[{"text": "x"}, {"text": "y"', "not a whole JSON list"),
        ("a.jsonl", b'{"text": 4}', "Line 1 of a.jsonl holds 4"),
        ("a.parquet", b"PAR1", "not a readable Parquet file"),
        ("a.txt", "Zoë".encode("cp1252"), "not UTF-8"),
        ("a.txt", "Zoe".encode("utf-16-le"), "not UTF-8"),
        ("yelp.txt", b"0\tOne.\n1\tTwo.\n", "columns, set apart by tabs"),
        ("a.txt.gz", b"\x1f\x8b\x08", "is compressed"),
    ],
    ids=range(11),
)
def test_a_faulty_corpus_names_its_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(Refused, match=message):
        list(Corpus(tmp_path / name))


@pytest.mark.parametrize("wanted", ["v2", "refs/convert/parquet", "refs/pr/3"])
def test_a_hub_path_names_its_repository_revision_and_file(wanted):
    address = f"hf://datasets/lab/set@{wanted}/plain/a.parquet"
    assert HubAddress.of(address) == HubAddress("dataset", "lab/set", wanted, "plain/a.parquet")
    assert str(HubAddress.of(address)) == address
    with pytest.raises(Refused, match="must name a file"):
        find_corpus(f"hf://datasets/lab/set@{wanted}")


@given(st.lists(st.text("abc", max_size=3)), st.integers(1, 10), st.randoms())
def test_the_draw_is_distinct_and_deaf_to_order_and_repeats(lines, count, chance):
    drawn = draw(lines, count, seed=1)
    assert len(drawn) == len(set(drawn)) == min(count, len(set(lines)))
    assert draw(chance.sample(lines * 2, 2 * len(lines)), count, seed=1) == drawn


def test_drawing_holds_only_the_sample_in_memory(tmp_path):
    (tmp_path / "big.txt").write_text(
        "x" * 3_000_000 + "\n" + "".join(f"Sentence {n} is this one.\n" for n in range(30_000))
    )
    corpus = Corpus(tmp_path / "big.txt")
    tracemalloc.start()
    drawn = draw(corpus, 100, seed=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(drawn), corpus.too_long) == (100, 1)
    assert peak < 300_000


def test_own_vectors_are_read_at_unit_length(tmp_path):
    np.save(tmp_path / "v.npy", np.array([[3, 4], [0, -2], [0, 0]]))
    save_file({"anything": np.array([[3, 4], [0, -2]], np.float16)}, tmp_path / "v.safetensors")
    for name in ("v.npy", "v.safetensors"):
        assert read_vectors(tmp_path / name, 2, 2) == pytest.approx(np.array([[0.6, 0.8], [0, -1]]))


@pytest.mark.parametrize(
    ("vectors", "message"),
    [
        (np.ones((2, 3)), r"v\.npy holds float64 of shape \(2, 3\); it needs a row of 2"),
        (np.array([[1, 1], [1, np.nan]]), r"Row 2 of .*v\.npy holds NaN"),
        (np.zeros((2, 2)), "Row 1 .* all zeros"),
        (np.ones(2), "has 1 directions, and the study asks for 2"),
        (np.array([{}, {}]), "cannot be read"),
    ],
    ids=range(5),
)
def test_faulty_vectors_are_named(tmp_path, vectors, message):
    np.save(tmp_path / "v.npy", vectors)
    with pytest.raises(Refused, match=message):
        read_vectors(tmp_path / "v.npy", 2, 2)


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sentences": [["a"] * 5] * 4}, "line 3: sentences: List should have at least 5"),
        ({"sentences": [["a"] * 4 + [5]] * 5}, r"line 3: sentences\[1\]\[5\]: must be a valid string"),
        ({"sentences": [["a\0"] * 5] * 5}, "line 3: .*NUL"),
        ({"sentences": [["a" * 2001] * 5] * 5}, "line 3: .*2000 characters"),
        ({"sentences": None}, "line 3: sentences: this key is required"),
        ({"direction": 0}, "line 3: direction"),
        ({"task": 1.0, "direction": "1"}, "line 3: task 1 of zebra, pca, direction 1 is there twice"),
        ({"no_effect": True, "sentences": None}, "line 3: a no_effect direction has one line"),
        ({"model": "Zebra"}, "spelt in two ways"),
        ({"method": "pca."}, "both 'pca' and 'pca.' as a method"),
        ("{", "line 3: not a JSON object"),
    ],
    ids=range(11),
)
def test_an_import_with_a_bad_line_is_refused_whole(tmp_path, change, message):
    first, second = list(task_lines())[:2]
    bad = change if isinstance(change, str) else json.dumps(second | change)
    (tmp_path / "tasks.jsonl").write_text(f"{json.dumps(first)}\n\n{bad}\n")
    with pytest.raises(CommandError, match=message):
        call_command("import_round", "trial", tmp_path / "tasks.jsonl")
    assert not Round.objects.exists()


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.txt", "One.\nA stray\0 byte.\nTwo.\n"), ("a.jsonl", '{"text": "One."}\n{"text": "Two."}\n{"text": "Thr')],
)
def test_a_bad_corpus_line_is_skipped_and_counted(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    corpus = Corpus(tmp_path / name)
    assert (list(corpus), corpus.damaged) == (["One.", "Two."], 1)


@pytest.mark.django_db
@pytest.mark.parametrize("layout", [{"lines": True}, {"indent": 2}])
def test_tasks_are_read_as_pandas_saves_them(tmp_path, layout):
    no_effect = {"model": "zebra", "method": "pca", "direction": 3, "no_effect": True}
    pd.DataFrame([*task_lines(), no_effect]).to_json(tmp_path / "tasks.json", orient="records", **layout)
    call_command("import_round", "trial", tmp_path / "tasks.json")
    round = Round.objects.get()
    assert (round.tasks.count(), round.directions.filter(no_effect=True).count()) == (20, 1)
