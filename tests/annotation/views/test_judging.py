import re
from datetime import timedelta

import pytest
from django.db import OperationalError
from django.test import Client
from django.utils import timezone

from annotation.answers.submitting import standing_of
from annotation.links import LINK, secret_of
from annotation.models import Answer
from annotation.panel.progress import panel_progress
from annotation.protocol.forms.paper import CATEGORIES
from annotation.rounds.lifecycle import move_round
from annotation.rounds.opening import open_round
from tests.support.rounds import NO, YES, answer_next, api_of, browser_of, generated_round, opened_round, person

pytestmark = pytest.mark.django_db
HOME = "/judge/trial/"


def action_of(response):
    return re.search(r'action="([^"]+)"\s+id="answer"', response.text)[1]


def test_a_link_survives_a_mail_scanner_and_resumes_on_another_device():
    annotator = person(opened_round())
    link = f"/join/{secret_of(annotator, LINK)}/"
    assert "Worked examples" in Client().get(link, follow=True).text
    assert Client().head(link)["Referrer-Policy"] == "strict-origin"
    laptop = browser_of(annotator)
    assert "Task 2 of 4" in laptop.post(action_of(laptop.get(HOME)), {"verdict": "no"}, follow=True).text
    assert "Task 2 of 4" in Client().get(link, follow=True).text


def test_an_invalid_answer_comes_back_with_what_was_chosen():
    browser = browser_of(person(opened_round()))
    response = browser.post(action_of(browser.get(HOME)), {"verdict": "partial", "comment": "<b>mine</b>"})
    assert (response.status_code, Answer.objects.count()) == (400, 0)
    assert "Choose a category. Choose a reason." in response.text
    assert re.search(r'value="partial"\s+checked', response.text)
    assert "&lt;b&gt;mine&lt;/b&gt;</textarea>" in response.text


def test_a_second_tab_is_warned_before_it_replaces_an_answer():
    browser = browser_of(person(opened_round()))
    action = action_of(browser.get(HOME))
    browser.post(action, {"verdict": "no"})
    warned = browser.post(action, {"verdict": "not_coherent"})
    assert (warned.status_code, Answer.objects.get().verdict) == (409, "no")
    assert 'name="revision" value="1"' in warned.text
    browser.post(action, {"verdict": "not_coherent", "revision": "1"})
    assert Answer.objects.get().verdict == "not_coherent"


def test_a_tab_left_open_never_answers_for_the_next_person_at_the_computer():
    round = opened_round(answers_per_task=5)
    page = browser_of(person(round, 1)).get(HOME)
    form = {"verdict": "no", "annotator": re.search(r'name="annotator" value="(\w+)"', page.text)[1]}
    assert (browser_of(person(round, 2)).post(action_of(page), form).status_code, Answer.objects.count()) == (403, 0)


def test_a_rounds_own_categories_are_shown_as_they_were_named():
    page = browser_of(person(opened_round(categories=["other", "partial"]))).get(HOME).text
    assert re.findall(r'(?s)name="category".*?auto">(.*?)<', page) == ["other", "partial", "Something else"]


def test_back_walks_through_the_earlier_answers():
    annotator = person(opened_round())
    first, second = answer_next(annotator, YES), answer_next(annotator, NO)
    browser = browser_of(annotator)
    assert browser.get(f"{HOME}back/").url == f"{HOME}tasks/{second}/"
    page = browser.get(f"{HOME}back/?before={second}", follow=True)
    assert action_of(page) == f"{HOME}tasks/{first}/"
    assert re.findall(r'value="(\w+)"\s+checked', page.text) == ["yes", "insert_word"]


def test_without_a_script_an_answer_outlives_an_expired_session_and_a_failed_database(monkeypatch):
    annotator = person(opened_round())
    browser = browser_of(annotator)
    action = action_of(browser.get(HOME))

    def disk_full(*_):
        raise OperationalError("database or disk is full")

    monkeypatch.setattr("annotation.answers.queue.store_answer", disk_full)
    for client, status in ((Client(), 403), (Client(enforce_csrf_checks=True), 403), (browser, 503)):
        response = client.post(action, {"verdict": "no", "comment": "kept"})
        assert response.status_code == status
        assert 'name="comment" value="kept"' in response.text
    monkeypatch.undo()
    assert browser.post(action, {"verdict": "no", "comment": "kept"}).status_code == 303


def test_paused_done_and_closed_each_have_a_page():
    round = opened_round()
    browser = browser_of(person(round))
    move_round(round, "pause", actor="test")
    assert "The study is paused" in browser.get(HOME).text
    move_round(round, "resume", actor="test")
    while answer_next(person(round)):
        pass
    assert "All done" in browser.get(HOME).text
    move_round(round, "close", actor="test")
    assert "The study is closed" in browser.get(HOME).text


def test_practice_comes_first_with_feedback_and_checks_pass_for_tasks():
    round = opened_round(practice=True, attention_checks=2)
    browser, annotator = browser_of(person(round)), person(round)
    for number, task in enumerate(round.tasks.filter(kind="practice").order_by("number"), 1):
        page = browser.get(HOME)
        assert f"Practice {number}" in page.text
        feedback = browser.post(action_of(page), {"verdict": "no", "practice": ""}).text
        assert ("That fits." in feedback) == ("no" in task.expected.split())
    assert "Task 1 of 6" in browser.get(HOME).text
    while standing_of(annotator).task:
        assert list(api_of(annotator).get("/api/v1/rounds/trial/next/").json()["task"]) == ["id", "sentences"]
        answer_next(annotator, YES)
    progress = panel_progress(round)[0]
    assert (progress.done, progress.checks, progress.checks_passed, progress.verdicts["yes"]) == (4, 2, 0, 4)


def test_nothing_sent_to_an_annotator_reveals_model_method_or_direction():
    round = generated_round(name="trial", attention_checks=1)
    round.directions.update(description="giveaway")
    open_round(round, actor="test")
    shapes, orders = set(), set()
    for annotator in round.annotators.select_related("round"):
        browser, api, order = browser_of(annotator), api_of(annotator), []
        sent = [browser.get(f"/join/{secret_of(annotator, LINK)}/", follow=True)]
        while task := standing_of(annotator).task:
            page = browser.get(HOME)
            shapes.add(re.sub(r'(?s)<section.*</section>|<div class="bar">.*?</div>|\w{16,}', "", page.text))
            sent += [page, api.get("/api/v1/rounds/trial/next/"), browser.post(action_of(page), {"verdict": "?"})]
            sent += [browser.post(action_of(page), {"verdict": "no"}, follow=True), browser.get(action_of(page))]
            order += round.tasks.filter(key=task.key).exclude(direction=None).values_list("direction", flat=True)
        orders.add(tuple(order))
        for response in [*sent, browser.get(f"{HOME}answers/")]:
            everything = f"{response.headers} {response.cookies} {response.text}".lower()
            everything = re.sub(r'(?s)<div class="grid">.*?</section>|"sentences":.*?]]|<ol.*</ol>', "", everything)
            assert not re.search(r"zebra|captions|\bpca\b|\brandom\b|giveaway|\"direction", everything)
    assert len(shapes) == 1  # apart from its sentences, its key and the count, every task's page is the same
    assert len(orders) > 1


def test_a_stale_tab_is_told_of_a_change_even_if_it_repeats_the_first_answer():
    browser = browser_of(person(opened_round()))
    action = action_of(browser.get(HOME))
    browser.post(action, {"verdict": "no"})
    assert (
        "Your change is saved" in browser.post(action, {"verdict": "not_coherent", "revision": "1"}, follow=True).text
    )
    stale = browser.post(action, {"verdict": "no"})
    assert (stale.status_code, "is saved (Incorrect text)" in stale.text) == (409, True)


@pytest.mark.parametrize("action", ["pause", "close"])
def test_an_answer_that_cannot_be_changed_offers_no_button(action):
    round = opened_round()
    key = answer_next(person(round))
    move_round(round, action, actor="test")
    page = browser_of(person(round)).get(f"{HOME}tasks/{key}/").text
    assert ("cannot be changed" in page, "Save the change" in page) == (True, False)


def test_a_clock_set_back_gives_no_time():
    annotator = person(opened_round())
    annotator.active_at = timezone.now() + timedelta(hours=1)
    answer_next(annotator)
    assert Answer.objects.get().seconds is None


def test_browsers_are_told_not_to_translate_the_sentences():
    assert re.search(r'class="grid"\s+translate="no"', browser_of(person(opened_round())).get(HOME).text)


def test_the_practice_teaches_no_category_that_the_round_may_lack():
    feedback = " ".join(opened_round(practice=True).tasks.values_list("feedback", flat=True)).lower()
    assert not [label for label in CATEGORIES.values() if label.lower() in feedback]
