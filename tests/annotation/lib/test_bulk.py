import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotation.lib.bulk import insert_rows
from annotation.models import Direction, Task
from tests.support.rounds import ready_round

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
