import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotation.lib.bulk import copy_rows, insert_rows
from annotation.models import Direction, Task
from tests.support.rounds import ready_round
from tests.support.tasks import task_lines

# Rich in what COPY and placeholders treat specially.
TEXT = st.text(st.sampled_from("\\N\t\r\n.%s'\"é\u2028") | st.characters(min_codepoint=1, codec="utf-8"), max_size=8)


@pytest.mark.django_db
def test_rows_come_back_as_they_went_in_with_defaults_for_the_rest():
    round = ready_round()

    @given(st.lists(st.tuples(TEXT, st.none() | st.binary(max_size=8), st.none() | st.lists(TEXT, max_size=2))))
    def check(rows):
        round.directions.all().delete()
        fields = ("description", "vector", "seeds")
        insert_rows(Direction, ("round", "number", *fields), ((round.pk, n, *row) for n, row in enumerate(rows)))
        assert list(round.directions.order_by("pk").values_list(*fields)) == rows
        assert round.directions.filter(seeds__isnull=True).count() == [row[2] for row in rows].count(None)

    check()
    insert_rows(Task, ("round", "number", "kind", "sentences"), [(round.pk, n, "check", []) for n in (1, 2)])
    assert len({key for key in Task.objects.filter(kind="check").values_list("key", flat=True) if key}) == 2


@pytest.mark.django_db
def test_copied_rows_keep_their_order_and_all_but_their_new_values():
    round = ready_round(task_lines(directions=30))
    originals = round.tasks.order_by("pk")
    before = list(originals.values_list("pk", "direction", "number", "sentences"))
    copy_rows(originals, {"number": lambda pk: 1000 + pk, "key": lambda pk: f"copy{pk}"}, lambda: None)
    copies = originals.filter(key__startswith="copy").values_list("key", "direction", "number", "sentences")
    assert list(copies) == [(f"copy{pk}", direction, 1000 + pk, text) for pk, direction, _, text in before]
