import pytest
from django.test import Client

from annotation.links import LINK, secret_of
from annotation.models import Answer
from annotation.panel import people
from annotation.rounds.lifecycle import move_round
from tests.support.rounds import api_of, opened_round, person

pytestmark = pytest.mark.django_db
NEXT, ANSWERS = "/api/v1/rounds/trial/next/", "/api/v1/rounds/trial/answers/"


@pytest.fixture
def round():
    return opened_round()


@pytest.fixture
def api(round):
    return api_of(person(round))


def send(api, task, verdict="no", **fields):
    return api.post(ANSWERS, {"task": task, "verdict": verdict, **fields}, content_type="application/json")


def first_task(api):
    return api.get(NEXT).json()["task"]["id"]


def test_an_annotator_works_through_their_queue(api):
    reply, seen = api.get(NEXT).json(), []
    while reply["task"]:
        assert (reply["done"], reply["total"], reply["state"]) == (len(seen), 4, "open")
        assert [len(versions) for versions in reply["task"]["sentences"]] == [5] * 5
        seen.append(reply["task"]["id"])
        reply = send(api, seen[-1]).json()
    assert reply == {"task": None, "done": 4, "total": 4, "state": "done", "revision": 1}
    assert sorted(Answer.objects.values_list("task__key", flat=True)) == sorted(set(seen))


def test_the_same_answer_twice_is_stored_once_even_after_closing(api, round):
    task = first_task(api)
    assert send(api, task).json() == send(api, task, category="insert_word").json()
    move_round(round, "close", actor="test")
    assert send(api, task).status_code == 200
    assert [(answer.verdict, answer.revision) for answer in Answer.objects.all()] == [("no", 1)]


def test_a_change_names_its_revision_and_a_late_retry_cannot_undo_it(api):
    task = first_task(api)
    send(api, task)
    refused = send(api, task, "not_coherent")
    assert (refused.status_code, refused.json()["revision"]) == (409, 1)
    assert send(api, task, "not_coherent", revision=1).json()["revision"] == 2
    assert send(api, task, "yes", category="insert_word", revision=2).json()["revision"] == 3
    late = [send(api, task), send(api, task, "not_coherent", revision=1), send(api, task, "no", revision=1)]
    assert [response.status_code for response in late] == [200, 200, 409]
    answer = Answer.objects.get()
    assert [old["verdict"] for old in answer.history] + [answer.verdict] == ["no", "not_coherent", "yes"]
    assert send(api, task, "no", revision=3).json()["revision"] == 4


@pytest.mark.parametrize(
    "body",
    [
        '{"task": "KEY", "verdict": "Banana"}',
        '{"task": "KEY", "verdict": "yes"}',
        '{"verdict": "no"}',
        "[1]",
        "{",
        "[" * 9999,
        '{"task": "KEY", "verdict": "no", "revision": "1"}',
        '{"task": "\\u0000", "verdict": "no"}',
    ],
    ids=range(8),
)
def test_an_invalid_answer_gets_400_and_stores_nothing(api, body):
    response = api.post(ANSWERS, body.replace("KEY", first_task(api)), content_type="application/json")
    assert (response.status_code, Answer.objects.count()) == (400, 0)
    assert response.json()["detail"]


def test_someone_elses_task_is_refused(api, round):
    response = send(api, first_task(api_of(person(round, 2))))
    assert (response.status_code, Answer.objects.count()) == (400, 0)


@pytest.mark.parametrize(("action", "state"), [("pause", "paused"), ("close", "closed")])
def test_a_round_that_is_not_open_says_so_and_takes_nothing(api, round, action, state):
    answered = first_task(api)
    waiting = send(api, answered).json()["task"]["id"]
    move_round(round, action, actor="test")
    assert api.get(NEXT).json() == {"task": None, "done": 1, "total": 4, "state": state}
    assert send(api, waiting).status_code == send(api, answered, "not_coherent", revision=1).status_code == 409


def test_only_a_current_token_of_this_round_opens_it(api, round):
    stranger = api_of(person(opened_round(name="other")))
    assert stranger.get(NEXT).status_code == 403
    for token in ("", "é", person(round).key, secret_of(person(round), LINK)):
        assert Client().get(NEXT, headers={"Authorization": f"Bearer {token}"}).status_code == 401
    people.revoke_link(person(round), actor="test")
    assert api.get(NEXT).status_code == 401
    people.reissue_link(person(round), actor="test")
    assert (api.get(NEXT).status_code, api_of(person(round)).get(NEXT).status_code) == (401, 200)


def test_consent_comes_before_any_task():
    api = api_of(person(opened_round(consent="May we?")))
    assert api.get(NEXT).json() == {"task": None, "done": 0, "total": 4, "state": "consent", "consent": "May we?"}
    assert api.post("/api/v1/rounds/trial/consent/").json()["state"] == "open"
