import json

import pandas as pd
import pytest
from django.core.management import CommandError, call_command

from annotation.models import Round
from tests.support.rounds import ready_round
from tests.support.tasks import task_lines


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sentences": [["a"] * 5] * 4}, "line 3: this task has 4 sentences of 5 versions"),
        ({"sentences": [["a"] * 4 + [5]] * 5}, r"line 3: sentences\[1\]\[5\]: must be a valid string"),
        ({"sentences": [["a\0"] * 5] * 5}, "line 3: .*NUL"),
        ({"sentences": [["a" * 2001] * 5] * 5}, "line 3: .*2000 characters"),
        ({"sentences": None}, "line 3: sentences: this key is required"),
        ({"direction": 0}, "line 3: direction"),
        ({"task": 1.0, "direction": "1"}, "line 3: task 1 of zebra, pca, direction 1 is there twice"),
        ({"no_effect": True, "sentences": None}, "line 3: a no_effect direction has one line"),
        ({"model": "zebra."}, "spelt in two ways"),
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


@pytest.mark.django_db
@pytest.mark.parametrize("layout", [{"lines": True}, {"indent": 2}])
def test_tasks_are_read_as_pandas_saves_them(tmp_path, layout):
    no_effect = {"model": "zebra", "method": "pca", "direction": 3, "no_effect": True}
    pd.DataFrame([*task_lines(), no_effect]).to_json(tmp_path / "tasks.json", orient="records", **layout)
    call_command("import_round", "trial", tmp_path / "tasks.json")
    round = Round.objects.get()
    assert (round.tasks.count(), round.directions.filter(no_effect=True).count()) == (20, 1)


@pytest.mark.django_db
@pytest.mark.parametrize("other", ["ZÉBRA ONE", "ze\u0301bra-one"])
def test_two_spellings_of_a_name_are_one_model(other):
    lines = list(task_lines(models=["zébra one"]))
    lines[3]["model"] = other
    assert list(ready_round(lines).directions.values_list("model", "task_count").distinct()) == [("zébra one", 5)]
