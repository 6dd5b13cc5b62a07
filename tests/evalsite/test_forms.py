"""Staff's forms, sent twice, from a stale tab, or refused."""

import json
import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from annotation.accounts import add_user, disable_user
from annotation.models import Round, Submission
from annotation.panel import people, seats
from annotation.protocol.study import Study
from annotation.rounds.lifecycle import move_round
from generation.jobs.planning import cancel_generation, create_round
from tests.support.rounds import SMALL_STUDY, answer_next, form_of, opened_round, person, ready_round, words_of
from tests.support.tasks import task_lines

pytestmark = pytest.mark.django_db
BY = {"actor": "test"}
STUDY = 'name = "s"\n[[models]]\nname = "m"\ncheckpoint = "starter:captions"'


def send_twice(client, page, button, **typed):
    address, hidden = form_of(client.get(page), button)
    return [client.post(address, hidden | typed, follow=True) for _ in range(2)][-1]


def test_a_nameless_newcomer_sent_twice_takes_one_seat(admin):
    round = opened_round()
    for number in (1, 2):
        seats.release(person(round, number), **BY)
    page = send_twice(admin, "/rounds/trial/panel/", "Add a newcomer")
    assert "Sent twice, and done once. Its reply had a link" in words_of(page)
    assert seats.free_seats(round).count() == 1
    assert person(round, 6).key not in str(Submission.objects.get().messages)


def test_a_new_link_asked_for_twice_is_issued_once(admin):
    round = opened_round()
    send_twice(admin, "/rounds/trial/panel/1/", "Issue a new link")
    assert person(round).secret_version == 2


def test_deleting_twice_leads_to_the_rounds(admin):
    ready_round()
    page = send_twice(admin, "/rounds/trial/", "Delete for good")
    assert (page.status_code, "The round is deleted" in page.text) == (200, True)


def test_an_import_sent_twice_leads_to_its_round(admin):
    address, hidden = form_of(admin.get("/new/import/"), "Import</button>")
    fields = {
        "name": "s",
        "annotators": 5,
        "answers_per_task": 1,
        "stop": "never",
        "reading": "paper",
        "attention_checks": 0,
    }
    for _ in range(2):
        tasks = SimpleUploadedFile("tasks.jsonl", "\n".join(map(json.dumps, task_lines())).encode())
        assert admin.post(address, hidden | fields | {"tasks": tasks}).url == "/rounds/s/"


def test_the_same_study_started_from_two_tabs_leads_to_its_round(admin):
    assert [admin.post("/new/start/", {"study": STUDY, "start": ""}).url for _ in range(2)] == ["/rounds/s/"] * 2
    assert admin.post("/new/start/", {"study": "seed = 1\n" + STUDY, "start": ""}).status_code == 400


@pytest.mark.parametrize(
    ("action", "typed"),
    [
        ("newcomer", {"name": "Nia Typed", "email": "nia@nowhere"}),
        ("rename", {"annotator": "annotator-02", "name": "Bo Typed", "email": "bo@nowhere"}),
        ("exclude", {"annotator": "annotator-02", "reason": "typed " * 400}),
    ],
)
def test_a_refusal_keeps_what_was_typed(admin, action, typed):
    seats.release(person(opened_round()), **BY)
    page = admin.post(f"/rounds/trial/actions/{action}/", typed)
    assert page.status_code == 400
    assert all(f'value="{value}"' in page.text for value in typed.values())


def test_a_form_outlives_its_session():
    ready_round()
    page = Client().post("/rounds/trial/instruction/", {"instruction": "A day's work"})
    assert form_of(page, "Send it again")[1]["instruction"] == "A day's work"


def test_an_instruction_saved_after_the_round_opened_is_refused_and_kept(admin):
    opened_round()
    page = admin.post("/rounds/trial/instruction/", {"instruction": "My long text", "categories": "Tense"})
    assert (page.status_code, "My long text</textarea>" in page.text) == (409, True)


def test_a_stale_tab_does_not_silently_replace_anothers_wording(admin):
    ready_round()
    address, hidden = form_of(admin.get("/rounds/trial/instruction/"), "Save")
    admin.post(address, hidden | {"instruction": "Theirs", "categories": "Tense"})
    warned = admin.post(address, hidden | {"instruction": "Mine", "categories": "Tense"})
    assert (warned.status_code, Round.objects.get().instruction) == (409, "Theirs")
    admin.post(address, form_of(warned, "Save")[1] | {"instruction": "Mine", "categories": "Tense"})
    assert Round.objects.get().instruction == "Mine"


@pytest.mark.parametrize("line", ['"Style: formal": polite', "Style: formal: polite"])
def test_a_category_with_a_colon_outlives_the_edit_of_another(admin, line):
    ready_round(categories=[{"name": "Style: formal", "hint": "polite"}, "Tense"])
    assert "&quot;Style: formal&quot;: polite" in admin.get("/rounds/trial/instruction/").text
    admin.post("/rounds/trial/instruction/", {"categories": f'{line}\r\nMood: such as: joy\r\n"A: b"'})
    found = [(category.name, category.hint) for category in Round.objects.get().rules.categories]
    assert found == [("Style: formal", "polite"), ("Mood", "such as: joy"), ("A: b", "")]


def test_open_on_a_paused_round_says_that_it_is_paused(admin):
    move_round(opened_round(), "pause", **BY)
    page = words_of(admin.post("/rounds/trial/actions/open/", follow=True))
    assert ("is now paused" in page, "The round is open" in page) == (True, False)


def test_closing_names_the_missing_answers_before_and_after(admin):
    answer_next(person(opened_round()))
    assert re.search(r'data-confirm="19 answers are still missing', admin.get("/rounds/trial/").text)
    assert "with 19 of its 20 answers missing" in admin.post("/rounds/trial/actions/close/", follow=True).text


@pytest.mark.parametrize("page", ["/rounds/trial/", "/rounds/trial/panel/"])
def test_the_tasks_of_a_revoked_link_raise_a_warning(admin, page):
    people.revoke_link(person(opened_round()), **BY)
    assert "4 tasks wait for someone whose link is revoked" in words_of(admin.get(page))


def test_a_round_without_answers_asks_for_no_name_and_survives_a_wrong_one(admin):
    opened_round()
    assert "Type its name" not in admin.get("/rounds/trial/").text
    admin.post("/rounds/trial/actions/delete/", {"name": "another"})
    assert Round.objects.exists()


def test_a_round_whose_generation_stopped_can_be_copied(admin):
    cancel_generation(create_round(Study(**SMALL_STUDY), **BY), **BY)
    assert (
        "Preview of small-copy"
        in admin.get(re.search(r'href="([^"]+/copy/)"', admin.get("/rounds/small/").text)[1]).text
    )


def test_a_form_from_an_unknown_address_names_the_setting():
    response = Client(enforce_csrf_checks=True).post("/sign-in/", headers={"Origin": "https://tunnel.example"})
    assert (response.status_code, "LATENTJURY_PUBLIC_URL" in response.text) == (403, True)


def test_a_stale_tab_does_not_silently_put_back_an_old_address(admin):
    round = opened_round()
    address, hidden = form_of(admin.get("/rounds/trial/panel/1/"), "Save")
    people.rename(person(round), "Ada", "new@example.org")
    warned = admin.post(address, hidden | {"name": "Ada O", "email": ""})
    assert (warned.status_code, person(round).email) == (409, "new@example.org")


def test_a_stale_tab_does_not_enable_a_disabled_account(admin):
    add_user("rita", "researcher")
    disable_user("rita")
    for action in ("link", "add"):
        assert admin.post("/accounts/", {"action": action, "name": "rita", "role": "researcher"}).status_code == 409
