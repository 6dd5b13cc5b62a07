import json
import tracemalloc

import pyarrow
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from annotation.errors import Refused
from generation.inputs.corpora import Corpus, draw, find_corpus
from generation.inputs.hub import HubAddress

SENTENCES = ['"Stop," she said.', "Zoë runs; far."]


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


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.txt", "One.\nA stray\0 byte.\nTwo.\n"), ("a.jsonl", '{"text": "One."}\n{"text": "Two."}\n{"text": "Thr')],
)
def test_a_bad_corpus_line_is_skipped_and_counted(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    corpus = Corpus(tmp_path / name)
    assert (list(corpus), corpus.damaged) == (["One.", "Two."], 1)


@pytest.mark.parametrize(
    ("name", "text", "column"),
    [
        ("a.txt", "One, two.\nThree, four.\n", 1),
        ("a.csv", 'review,stars\n"One, two.",3\n"Three, four.",5\n', 1),
        ("a.txt", 'review,stars\n"One, two.",3\n"Three, four.",5\n', 1),
        ("a.txt", '[\n  "One, two.",\n  "Three, four."\n]', None),
        ("a.tsv", 'id\ttext\tn\n1\t"One,\t\ntwo."\t2\n2\tThree, four.\t1\n', None),
    ],
    ids=range(5),
)
def test_no_layout_silently_changes_a_sentence(tmp_path, name, text, column):
    (tmp_path / name).write_text(text)
    assert list(Corpus(tmp_path / name, column)) == ["One, two.", "Three, four."]


def test_a_table_saved_as_text_asks_for_its_column(tmp_path):
    (tmp_path / "a.txt").write_text('review,stars\n"One, two.",3\n"Three, four.",5\n')
    with pytest.raises(Refused, match="has columns"):
        list(Corpus(tmp_path / "a.txt"))
