import pytest

from annotation.errors import Conflict, Refused
from annotation.models import Round
from annotation.protocol.rules import Wording
from annotation.rounds.drafts import delete_round
from annotation.rounds.lifecycle import edit_wording, move_round
from annotation.rounds.opening import open_round
from tests.support.rounds import (
    answer_next,
    opened_round,
    person,
    ready_round,
)

pytestmark = pytest.mark.django_db
BY = {"actor": "test"}


def test_a_category_may_be_given_by_its_label():
    round = ready_round()
    edit_wording(round, Wording(categories=["Tense", "Inserted word"]), **BY)
    assert round.rules.category_names == ["Tense", "insert_word"]


def test_wording_is_fixed_at_opening():
    with pytest.raises(Conflict, match="fixed"):
        edit_wording(opened_round(), Wording(), **BY)


def test_a_round_cannot_be_paused_before_it_opens():
    with pytest.raises(Conflict, match="must be open"):
        move_round(ready_round(), "pause", **BY)


def test_opening_twice_changes_nothing():
    round = opened_round()
    open_round(round, **BY)
    assert round.seats.count() == 5


def test_a_stored_round_that_lacks_a_setting_takes_its_default():
    round = ready_round()
    del round.study_json["mark_changes"]
    round.save()
    assert Round.objects.get().rules.mark_changes is True


def test_deleting_a_round_with_answers_needs_its_name():
    round = opened_round()
    answer_next(person(round))
    with pytest.raises(Refused, match="Type its name"):
        delete_round(round, typed_name="")
    delete_round(round, typed_name="trial")
    assert not Round.objects.exists()
