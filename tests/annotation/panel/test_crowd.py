import json
import random
import re
from collections import Counter
from datetime import timedelta
from html import unescape

import pytest
from django.db.models import F
from django.test import Client

from analysis.exports import Export
from annotation.answers.submitting import standing_of, submit_answer
from annotation.errors import Refused
from annotation.links import crowd_link
from annotation.models import Annotator, Answer, Assignment
from annotation.panel import exclusion, seats
from annotation.panel.crowd import claim_seat
from annotation.panel.paying import vacancies
from annotation.panel.people import rename
from annotation.panel.progress import panel_progress, round_progress
from annotation.rounds.effort import expected_effort
from annotation.rounds.lifecycle import find_round, move_round
from tests.support.rounds import (
    NO,
    PARTIAL,
    YES,
    answer_next,
    assert_dealing_rules_hold,
    exported,
    exported_rows,
    opened_round,
    person,
    ready_round,
    words_of,
)
from tests.support.tasks import task_lines

pytestmark = pytest.mark.django_db
BY = {"actor": "test"}
CROWD = {"completion_code": "C0DE", "partial_code": "HALF", "pay_per_hour": 12, "currency": "GBP", "idle_minutes": 30}


class Participant:
    """One browser."""

    def __init__(self, round, name, parameter="PROLIFIC_PID"):
        self.client = Client()
        self.link = f"{crowd_link(round)}?{parameter}={name}"
        self.page = self.client.get(self.link, follow=True)

    def open(self, address="/judge/trial/"):
        self.page = self.client.get(address, follow=True)
        return self

    def send(self, **fields):
        address = re.search(r'<form method="post"\s+action="([^"]+)"', self.page.text)[1]
        self.page = self.client.post(address, fields, follow=True)
        return self

    def begin(self):
        return self.send().open()

    def answer(self, count=1000, **fields):
        while count and 'id="answer"' in self.page.text:
            self.send(**fields or {"verdict": "no"})
            count -= 1
        return self

    @property
    def words(self):
        return words_of(self.page)


def crowd_round(lines=None, **rules):
    return opened_round(lines, **{"annotators": 2, "crowd": CROWD, "consent": "We keep your answers.", **rules})


def let_pass(round, minutes):
    past = timedelta(minutes=minutes)
    round.annotators.update(active_at=F("active_at") - past, seen_at=F("seen_at") - past)


def test_nothing_is_stored_and_no_seat_is_taken_before_consent():
    round = crowd_round()
    assert Client().head(crowd_link(round)).status_code == 200
    assert Participant(round, "{{%PROLIFIC_PID%}}").page.status_code == 400
    lookers = [Participant(round, f"p{number}") for number in range(5)]
    assert "return your submission" in lookers[0].send(decline="").words
    assert not round.annotators.exists()
    assert "Task 1 of 10" in Participant(round, "cloud", "participantId").begin().words
    lookers[1].begin()
    assert "This study is full" in lookers[2].send().words  # it filled while they read
    assert "return your submission" in Participant(round, "late").words
    assert list(round.annotators.exclude(consented_at=None).order_by("pk").values_list("platform", flat=True)) == [
        "CloudResearch",
        "Prolific",
    ]


def test_a_seat_whose_holder_has_not_begun_is_kept_only_while_their_page_is_open():
    round = crowd_round()
    reader, absent = (Participant(round, name).begin() for name in ("reader", "absent"))
    let_pass(round, 6)
    assert reader.client.post("/judge/trial/present/").status_code == 204
    assert vacancies(round).to_recruit == 1
    Participant(round, "next").begin()
    assert "This study is full" in Participant(round, "late").words
    assert "Task 1 of" in reader.open().words
    assert "You were away before you had begun" in absent.open().words
    seats.release(person(round, 1), **BY)
    assert "Task 1 of" in absent.open().words


def test_a_successor_does_the_whole_seat_and_the_leaver_is_told_why():
    round = crowd_round(annotators=1, attention_checks=2)
    leaver = Participant(round, "leaver").begin().answer(21)
    let_pass(round, 29)
    assert "This study is full" in Participant(round, "early").words
    let_pass(round, 2)
    successor = Participant(round, "successor").begin()
    assert "Task 1 of 22" in successor.words
    assert "after more than 30 minutes without an answer" in leaver.open().words
    assert ("HALF" in leaver.words, "C0DE" in leaver.words) == (True, False)
    assert "https://app.prolific.com/submissions/complete?cc=C0DE" in successor.answer().page.text
    assert {row["annotator"] for row in exported_rows(round, "answers.csv")} == {"annotator-02"}
    assert {row["set_aside"] for row in exported_rows(round, "excluded-answers.csv")} == {
        "they did not finish, and someone else took over their whole seat"
    }
    exclusion.exclude(person(round, 2), "careless", **BY)
    assert not Answer.objects.counted().exists()


@pytest.mark.parametrize("partial_code", ["HALF", None])
@pytest.mark.parametrize(
    ("cut_off", "reason"),
    [
        (lambda round: exclusion.exclude(person(round), "careless", **BY), "has excluded you"),
        (lambda round: seats.release(person(round), **BY), "passed your remaining tasks on"),
        (lambda round: move_round(round, "close", **BY), "has closed the study"),
    ],
    ids=range(3),
)
def test_whoever_is_cut_off_gets_the_true_reason_and_a_next_step(cut_off, reason, partial_code):
    round = crowd_round(crowd=CROWD | {"partial_code": partial_code})
    participant = Participant(round, "p").begin().answer(2)
    cut_off(round)
    for words in (participant.answer(1).open().words, Participant(round, "p").words):
        assert reason in words
        assert ("HALF" if partial_code else "message the researcher there about pay for your 2 answers") in words
        assert "C0DE" not in words


@pytest.mark.parametrize("action", ["pause", "close"])
def test_an_arrival_at_a_shut_round_is_told_what_to_do(action):
    round = crowd_round()
    move_round(round, action, **BY)
    assert re.search(f"The study is {action}d.*return your submission", Participant(round, "p").words)


def test_tasks_that_reopen_after_all_have_finished_form_shorter_seats(admin):
    round = crowd_round(task_lines(directions=3), annotators=5, stop="lead", consent="")
    for who in [claim_seat(round, name) for name in "abcde"]:
        while answer_next(who, YES):
            pass
    changed = person(round).answers.first()
    submit_answer(annotator=person(round), key=changed.task.key, judgement=NO, replaces=1)
    assert re.search(
        r"Recruit 3 more people\..*3 free seats are shorter.*: 1, 1, 1\.", words_of(admin.get("/rounds/trial/panel/"))
    )
    assert standing_of(claim_seat(round, "f")).total == 1
    assert standing_of(person(round, 3)).completion_code == "C0DE"
    assert not Answer.objects.set_aside().exists()


def test_another_browser_can_only_carry_on():
    round = crowd_round()
    own = Participant(round, "p").begin().answer(1, verdict="no", comment="my secret")
    address = f"/judge/trial/tasks/{Answer.objects.get().task.key}/"
    other = Participant(round, "p")
    assert "Task 2 of" in other.words
    for page in (address, "/judge/trial/answers/", "/judge/trial/back/"):
        assert (other.open(page).page.status_code, "my secret" in other.page.text) == (403, False)
    assert other.client.post(address, {"verdict": "not_coherent", "revision": 1}).status_code == 403
    assert "Task 3 of" in other.open().answer(1).words
    assert "my secret" in own.open(own.link).open(address).page.text


def test_carelessness_is_flagged_and_still_paid(admin):
    round = crowd_round(attention_checks=2)
    assert "C0DE" in Participant(round, "rusher").begin().answer().words
    check = Answer.objects.get(task__expected="partial")
    assert "Please choose Partially here" in check.task.sentences[0][0]
    submit_answer(annotator=person(round), key=check.task.key, judgement=PARTIAL, replaces=1)
    careful = claim_seat(round, "careful", consented=True)
    while task := standing_of(careful).task:
        expected = round.tasks.get(key=task.key).expected
        answer_next(
            careful,
            {"partial": PARTIAL, "": random.Random(task.key).choice([YES, PARTIAL]), "no not_coherent": NO}[expected],
        )
    careful.answers.update(seconds=30)
    careful.answers.filter(pk=careful.answers.counted().first().pk).update(verdict="no", category="", reason="")
    assert [found.flags for found in panel_progress(round)] == [
        ["faster than reading", "one answer throughout", "failed 1 check (1 instructed)"],
        [],
    ]
    assert ">rusher,careful</textarea>" in admin.get("/rounds/trial/panel/").text
    assert re.fullmatch(
        r"careful,done,12,2,6.0,20[^,]+,C0DE,,2,annotator-02,0",
        exported(round, "participants.csv", names=True).splitlines()[2],
    )

    assert admin.get("/rounds/trial/exports/participants.csv").status_code == 404


def test_checks_are_spread_through_what_a_newcomer_has_left():
    round = opened_round(task_lines(directions=4), annotators=1, attention_checks=3)
    while person(round).answers.real().count() < 28:
        answer_next(person(round))
    seats.release(person(round), **BY)
    queue = seats.add_newcomer(round, **BY).seat.assignments.waiting().order_by("position")
    kinds = "".join(kind[0] for kind in queue.values_list("task__kind", flat=True))
    before = [len(part.replace("c", "")) for part in (kinds[: found.start()] for found in re.finditer("c", kinds))]
    assert [(count - 1) // 4 for count in before] == [0, 1, 2]


def test_minutes_and_pay_are_guessed_and_then_measured(admin):
    round = crowd_round(task_lines(directions=6))
    planned = round.provenance.planned_minutes
    assert f"{planned:.0f} minutes, by a guess" in words_of(admin.get("/rounds/trial/panel/"))
    Participant(round, "p").begin().answer()
    Answer.objects.update(seconds=120)
    page = words_of(admin.get("/rounds/trial/panel/"))
    assert f"60.0 12.00 GBP {12 * planned / 60:.2f} GBP" in page  # minutes, their cost, and the reward for an hour
    assert re.search(r"about 6\d minutes, by the times in trial.*that comes to 3\.\d\d GBP an hour", page)
    study = 'name = "next"\ncrowd = { completion_code = "X", pay_per_hour = 10 }\n'
    study += '[[models]]\nname = "m"\ncheckpoint = "starter:captions"'
    assert re.search(
        r"about 5\d minutes, by the times in trial\. At 10\.00 an hour",
        words_of(admin.post("/new/start/", {"study": study})),
    )


def test_ethics_says_what_the_site_knows_and_no_export_holds_a_code_or_an_id(tmp_path):
    round = crowd_round(crowd=CROWD | {"completion_url": "https://example.org/done?x=SECRET"}, attention_checks=1)
    assert 'href="https://example.org/done?x=SECRET"' in Participant(round, "zq5f3a").begin().answer().page.text
    Answer.objects.update(seconds=60, comment="I am zq5f3a, and got HALF")
    Export(round, names=True).write(tmp_path)
    assert (tmp_path / "participants.csv").exists()
    with pytest.raises(Refused, match="holds an export with names"):
        Export(round).write(tmp_path)
    (tmp_path / "participants.csv").unlink()
    Export(round).write(tmp_path)
    assert not re.search(b"C0DE|HALF|SECRET|zq5f3a", b"".join(path.read_bytes() for path in tmp_path.iterdir()))
    ethics = (tmp_path / "ethics.md").read_text()
    for fact in (
        "from Prolific",
        "a median of 11.0 minutes",
        "12.00 GBP an hour",
        "> We keep your answers.",
        "flagged 1 person",
    ):
        assert fact in ethics
    assert ethics.count("Only the authors can say") == 5


def test_an_admin_previews_the_whole_journey_without_taking_a_seat(admin):
    round = ready_round(crowd=CROWD, consent="We keep your answers.", practice=True, attention_checks=1)
    visitor = Participant(round, "me")
    visitor.client = admin
    assert "We keep your answers" in visitor.open(visitor.link).words
    seen = ""
    for _ in range(20):
        if "<form" in visitor.page.text:
            address = unescape(re.search(r'action="([^"]+)"', visitor.page.text)[1])
            visitor.page = admin.post(address, {"verdict": "no"}, follow=True)
        elif onward := re.search(r'class="button primary"\s+href="(/[^"]+)"', visitor.page.text):
            visitor.open(unescape(onward[1]))
        seen += visitor.words
    assert re.search("Instruction.*Practice 1.*We expected.*Task 1 of 4.*attention check.*C0DE", seen)
    assert not (Annotator.objects.exists() or Answer.objects.exists() or round.tasks.known().exists())


@pytest.mark.parametrize("stop", ["never", "settled", "lead"])
def test_two_hundred_arrivals_for_thirty_seats(stop):
    chance = random.Random(stop)
    round = crowd_round(task_lines(directions=12), annotators=30, stop=stop, attention_checks=1)
    answers = [{"verdict": "no"}, {"verdict": "yes", "category": "insert_word"}]
    away = []
    ended = []

    def work(participant, count):
        for _ in range(count):
            if chance.random() < 0.1:
                participant.open(participant.link if chance.random() < 0.5 else "/judge/trial/").open()
            participant.answer(1, **chance.choice(answers))
        (away if 'id="answer"' in participant.page.text else ended).append(participant)

    for number in range(200):
        let_pass(round, chance.choice([0, 0, 2, 8]))
        participant = Participant(round, f"p{number}")
        habit = (
            chance.choice(["declines", "looks", "absent", "absent", "idles", "idles", "works"])
            if number < 150
            else "works"
        )
        if "I agree" not in participant.words:
            ended.append(participant)
        elif habit == "declines":
            ended.append(participant.send(decline=""))
        elif habit != "looks":
            work(participant.begin(), {"absent": 0, "idles": 2, "works": 30}[habit])
        if away and chance.random() < 0.15:  # from a tab that has been open all along
            work(away.pop(chance.randrange(len(away))), 30)

    assert (round_progress(round).waiting, json.loads(exported(round, "tables.json"))["provisional"]) == (0, False)
    assert_dealing_rules_hold(round)
    for participant in away:
        ended.append(participant.open().answer())
    assert all('id="next-step"' in participant.page.text for participant in ended)
    finishers = round.annotators.exclude(finished_at=None)
    assert sum("C0DE" in participant.words for participant in ended) <= finishers.count() >= 30
    for finisher in finishers:
        on_seat = set(Assignment.objects.real().filter(seat__annotator=finisher).values_list("pk", flat=True))
        assert on_seat == set(finisher.answers.counted().values_list("assignment", flat=True))
        assert stop != "never" or len(on_seat) == 4
    assert Counter(found.status for found in panel_progress(round))["replaced"] > 10


def test_closing_in_the_midst_of_a_task_gives_the_partial_code_at_once(admin):
    round = crowd_round()
    worker = Participant(round, "worker").begin().answer(1)
    Participant(round, "reader").begin()
    admin.post("/rounds/trial/actions/close/")
    assert "HALF" in worker.answer(1).words
    assert "The study is closed" in Participant(round, "reader").words
    assert "1 person gave answers and was cut off" in words_of(admin.get("/rounds/trial/panel/"))
    admin.post("/rounds/trial/actions/resume/", {"seen_state": "paused"})
    round.refresh_from_db()
    assert round.state == "closed"


def test_a_lost_reply_to_consent_leaves_them_in_charge_of_their_answers():
    round = crowd_round()
    Participant(round, "ada").send()
    again = Participant(round, "ada").open().answer(1)
    assert again.open("/judge/trial/answers/").page.status_code == 200
    assert Participant(round, "ada").open("/judge/trial/answers/").page.status_code == 403


def test_declining_in_a_stale_tab_says_that_consent_stands():
    round = crowd_round()
    stale = Participant(round, "ada")
    Participant(round, "ada").begin()
    assert "Your consent is already recorded" in stale.send(decline="").words


def test_someone_readmitted_without_a_seat_is_not_called_idle(admin):
    round = crowd_round(annotators=1)
    first = Participant(round, "ada").begin().answer(2)
    admin.post("/rounds/trial/actions/exclude/", {"annotator": "ada", "reason": "a mistake"})
    Participant(round, "bo").begin().answer(1)
    admin.post("/rounds/trial/actions/readmit/", {"annotator": "ada"})
    assert "The organiser has passed your remaining tasks on" in first.open().words


def test_closing_costs_nobody_the_code_who_has_only_checks_left(admin):
    round = crowd_round(attention_checks=1)
    nearly, halfway = (Participant(round, name).begin() for name in ("nearly", "halfway"))
    Assignment.objects.known().update(position=2)
    nearly.open().answer(10)
    halfway.open().answer(3)
    assert "2 people have begun and not finished" in admin.get("/rounds/trial/").text
    admin.post("/rounds/trial/actions/close/")
    assert [found.status for found in panel_progress(find_round("trial"))] == ["done", "cut off"]
    assert ("C0DE" in nearly.open().words, "HALF" in halfway.open().words) == (True, True)


def test_a_renamed_participant_is_paid_under_their_id(admin):
    round = crowd_round()
    Participant(round, "5f3a").begin().answer()
    for name, email in [("5f3a", "a@example.org"), ("5f3a", "b@example.org"), ("Good worker", "")]:
        rename(person(round), name, email)
    assert ">5f3a</textarea>" in admin.get("/rounds/trial/panel/").text
    assert exported(round, "participants.csv", names=True).splitlines()[1].startswith("5f3a,done")


def test_pay_covers_reading_the_consent_and_is_not_lowered_by_people_who_rush():
    round = crowd_round(task_lines(directions=6), consent="word " * 1000)
    for name in ("careful", "rusher"):
        Participant(round, name).begin().answer()
    person(round, 1).answers.update(seconds=60)
    person(round, 2).answers.update(seconds=0.3)
    assert expected_effort(round.rules, 30).minutes == pytest.approx(5 + 30)


def test_a_pause_does_not_change_why_someone_lost_their_seat():
    round = crowd_round(annotators=1)
    idler = Participant(round, "idler").begin().answer(1)
    Annotator.objects.update(active_at=F("active_at") - timedelta(hours=1))
    Participant(round, "next").begin()
    for action in ("pause", "resume"):
        move_round(round, action, **BY)
    assert "30 minutes without an answer" in idler.open().words
