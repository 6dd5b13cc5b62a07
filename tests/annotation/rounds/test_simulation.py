import pytest

from analysis.rows import results_of
from annotation.errors import Conflict
from annotation.models import Answer
from annotation.rounds.drafts import delete_round
from annotation.rounds.lifecycle import move_round
from annotation.rounds.simulation import simulate
from tests.support.rounds import (
    opened_round,
    ready_round,
)

pytestmark = pytest.mark.django_db
BY = {"actor": "test"}


def test_a_dry_run_fills_a_copy_and_leaves_its_source_alone():
    source = opened_round(stop="settled", practice=True)
    status = results_of(simulate(source, **BY)).status
    assert (status["simulated"], status["provisional"]) == (True, False)
    assert status["answers"] + status["answers_saved"] == 20
    assert not Answer.objects.filter(annotator__round=source).exists()


def test_a_dry_run_again_is_the_same_copy():
    source = ready_round()
    assert simulate(source, **BY) == simulate(source, **BY)


def test_a_dry_run_of_a_new_round_under_an_old_name_is_a_new_copy():
    source = ready_round()
    simulate(source, **BY)
    delete_round(source, typed_name="")
    assert simulate(ready_round(), **BY).name == "trial-simulated-2"


def test_a_dry_run_cannot_be_opened_to_people():
    with pytest.raises(Conflict, match="simulated"):
        move_round(simulate(ready_round(), **BY), "resume", **BY)


def test_a_dry_run_is_marked_on_every_page(admin):
    direction = simulate(ready_round(), **BY).directions.first().pk
    for page in ("", "panel/", "panel/1/", "instruction/", "report/", "directions/", f"directions/{direction}/"):
        assert "No person gave" in admin.get(f"/rounds/trial-simulated/{page}").text
