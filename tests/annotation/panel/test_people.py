import pytest

from annotation.answers.submitting import submit_answer
from annotation.errors import Conflict, Refused
from annotation.lib.redaction import Redactor
from annotation.models import Answer
from annotation.panel import people, seats
from annotation.panel.progress import panel_progress
from annotation.panel.roster import read_roster
from annotation.protocol.forms.form import Judgement
from annotation.rounds.lifecycle import move_round
from tests.support.rounds import answer_next, exported, opened_round, person

pytestmark = pytest.mark.django_db
BY = {"actor": "test"}
ADA, BO = ("Okafor, Ada", "ada@example.org"), ("Bo Lee", "bo@example.org")


@pytest.mark.parametrize(
    "pasted",
    [
        "Okafor, Ada <ada@example.org>; Bo Lee <bo@example.org>;",
        '"Okafor, Ada" <ada@example.org>, Bo Lee <bo@example.org>',
        "\ufeffName\tE-mail\tDepartment\r\nOkafor, Ada\tada@example.org\r\n\t\r\nBo Lee\tbo@example.org",
        '"name","email"\n"Okafor, Ada","ada@example.org"\nbo@example.org, Bo Lee',
        "Okafor, Ada (ada@example.org)\nBo Lee <mailto:bo@example.org>",
    ],
    ids=range(5),
)
def test_a_list_is_read_as_people_paste_it(pasted):
    assert read_roster(pasted) == [ADA, BO]


@pytest.mark.parametrize(
    "line", ["Ada, ada.example.org", "Ada, ada @example.org", "Ada <ada.example.org>", "Ada ada@example", "ab.org"]
)
def test_a_mistyped_address_never_becomes_a_name(line):
    with pytest.raises(Refused, match="email address"):
        people.name_panel(opened_round(), f"Bo\n{line}")


def test_the_same_list_again_seats_nobody_twice():
    round = opened_round()
    assert [people.name_panel(round, "Ada, ada@example.org\nbo@example.org\nCy") for _ in range(2)] == [3, 0]
    names = list(round.annotators.order_by("number").values_list("name", flat=True))
    assert names == ["Ada", "annotator-02", "Cy", "annotator-04", "annotator-05"]


def test_an_address_is_on_a_panel_once():
    round = opened_round()
    people.name_panel(round, "Ada, ada@example.org")
    with pytest.raises(Refused, match="twice"):
        people.name_panel(round, "Bo, ADA@example.org")
    with pytest.raises(Refused, match="already the address of Ada"):
        people.rename(person(round, 2), "Bo", "ada@example.org")


def test_the_same_newcomer_again_gets_no_second_seat():
    round = opened_round()
    for number in (1, 2):
        seats.release(person(round, number), **BY)
    seats.add_newcomer(round, name="Nia", **BY)
    with pytest.raises(Conflict, match="Nia is already on the panel"):
        seats.add_newcomer(round, name="nia ", **BY)
    assert seats.free_seats(round).count() == 1


def test_a_closed_round_takes_no_newcomer():
    round = opened_round()
    seats.release(person(round), **BY)
    move_round(round, "close", **BY)
    with pytest.raises(Conflict, match="closed"):
        seats.add_newcomer(round, **BY)


def test_leaving_can_be_undone_while_the_seat_is_free():
    round = opened_round(attention_checks=1)
    for number in (1, 2):
        seats.release(person(round, number), **BY)
    seats.add_newcomer(round, **BY)
    seats.bring_back(person(round, 2), **BY)
    with pytest.raises(Conflict, match="taken over"):
        seats.bring_back(person(round, 1), **BY)
    assert [(found.status, found.total) for found in panel_progress(round)[:2]] == [("left", 0), ("not started", 4)]


@pytest.mark.parametrize(
    ("written", "published"),
    [
        ("ask ada  OKAFOR (Ada@example.org)", "ask one (one)"),
        ("Ada's idea, says Will; it will adapt", "one's idea, says two; it will adapt"),
        ("我是李明。", "我是three。"),
        ("id 5f3a9, not 5f3a90", "id four, not 5f3a90"),
        ("see https://x.org/join/abc123/ now", "see https://x.org/join/… now"),
    ],
)
def test_known_names_become_pseudonyms_and_other_words_stay(written, published):
    names = {"Ada Okafor": "one", "ada@example.org": "one", "Will Smith": "two", "李明": "three", "5f3a9": "four"}
    assert Redactor(names)(written) == published


def test_a_removed_persons_name_goes_from_their_comments_and_revisions():
    round = opened_round()
    people.rename(person(round), "Zora Quill")
    key = answer_next(person(round), Judgement("no", comment="I am Zora Quill"))
    submit_answer(annotator=person(round), key=key, judgement=Judgement("no", comment="Zora here"), replaces=1)
    seats.remove(person(round), **BY)
    answer = Answer.objects.get()
    assert (answer.history[0]["comment"], answer.comment) == ("I am annotator-01", "annotator-01 here")


def test_a_removal_spares_others_words_that_are_also_in_the_name():
    round = opened_round()
    people.rename(person(round), "Will Young")
    answer_next(person(round, 2), Judgement("yes", "custom", "Young or old", comment="Will goes, says Will Young"))
    assert "Young or old" in exported(round, "answers.csv")
    seats.remove(person(round), **BY)
    assert Answer.objects.values_list("custom_category", "comment").get() == (
        "Young or old",
        "Will goes, says annotator-01",
    )


def test_a_former_name_stays_out_of_exports():
    round = opened_round()
    people.rename(person(round), "abc123")
    answer_next(person(round), Judgement("no", comment="id abc123"))
    people.rename(person(round), "Sam")
    assert "id annotator-01" in exported(round, "answers.csv")


@pytest.mark.parametrize("line", ["Ada <a@example.org>, Ben", "Ada,a@example.org,http://127.0.0.1/join/abc/"])
def test_a_line_that_could_be_misread_is_refused(line):
    with pytest.raises(Refused, match="Line 1"):
        read_roster(line)
