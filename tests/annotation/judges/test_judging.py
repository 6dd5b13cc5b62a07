import json
import os
import re
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from itertools import count
from pathlib import Path
from urllib.request import urlopen

import pytest
from django.core.management import CommandError, call_command

from analysis.exports import Export
from annotation.models import Answer, Judge, JudgeAnswer, Round
from annotation.protocol.forms.form import Judgement
from annotation.protocol.own_questions import READY_MADE
from annotation.protocol.rules import Wording
from annotation.rounds.drafts import delete_round
from annotation.rounds.lifecycle import edit_wording, find_round
from annotation.rounds.simulation import simulate
from tests.support.judge import completion, judge_server
from tests.support.rounds import (
    NO,
    YES,
    answer_all,
    answer_by,
    exported,
    exported_rows,
    opened_round,
    ready_round,
    words_of,
)
from tests.support.servers import free_port
from tests.support.site import wait_until
from tests.support.tasks import shaped_lines, task_lines

pytestmark = pytest.mark.django_db
KEY = "sk-very-secret"


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr("annotation.judges.server.RETRY_SECONDS", (0, 0))
    monkeypatch.delenv("LATENTJURY_JUDGE_KEY", raising=False)


def judge(reply_to, *options, model="m"):
    with judge_server(reply_to) as (url, requests):
        call_command("judge", "trial", "--model", model, "--url", url, *options)
    return requests


def says_no(_):
    return completion({"verdict": "no"})


def task_in(body):
    return json.loads(body["messages"][1]["content"])


def test_a_judge_sees_what_a_person_sees_and_changes_nothing_of_theirs(capsys):
    round = opened_round(
        questions=[READY_MADE["fluency"]], decoys=1, lines=list(task_lines(directions=3)), attention_checks=1
    )
    before = exported(round, "answers.csv")
    requests = judge(
        lambda _: completion({"verdict": "no", "category": None, "replies": {"fluency": 2}}, usage={"total_tokens": 10})
    )
    assert "35 of 35 tasks, 0 without a valid reply, 350 tokens used" in capsys.readouterr().out
    system = requests[0]["messages"][0]["content"]
    assert system.startswith(round.instruction.strip())
    assert "How fluent is the worst line?" in system
    assert requests[0]["response_format"]["json_schema"]["schema"]["properties"]["replies"]["properties"]["fluency"][
        "enum"
    ] == [1, 2, 3]
    sent = [[list(group["versions"].values()) for group in task_in(body)["groups"]] for body in requests]
    assert sorted(sent) == sorted(round.tasks.real().values_list("sentences", flat=True))
    assert not re.search("zebra|pca|decoy", json.dumps(requests))
    assert (exported(round, "answers.csv"), Answer.objects.count(), find_round("trial").state) == (before, 0, "open")
    row = exported_rows(round, "judge-answers.csv")[0]
    assert (row["judge_model"], row["scale_fluency"], row["labelled_by"], len(row["prompt_hash"])) == (
        "stand-in-1",
        "2",
        "model",
        64,
    )


def test_on_the_concept_form_it_is_as_blind_as_a_person():
    round = ready_round(shaped_lines(2, 3, concepts=True, tasks=4), form="concept")
    judge(lambda _: completion({"choice": "last"}), model="habit")
    judge(
        lambda body: completion(
            {"choice": "last" if task_in(body)["groups"][0]["versions"][2].endswith("2") else "first"}
        )
    )
    judges = json.loads(exported(round, "tables.json"))["judges"]
    assert [[cell["score"] for cell in found["accuracy"]] for found in judges] == [[0.5, 0.5], [1, 1]]


def test_it_resumes_without_asking_anything_twice_and_a_new_wording_is_a_new_judge():
    round = ready_round()
    asked = judge(says_no, "--limit", 3)
    calls = count()
    with (
        judge_server(lambda body: says_no(body) if next(calls) < 6 else (401, {})) as (url, _),
        pytest.raises(CommandError),
    ):
        call_command("judge", "trial", "--model", "m", "--url", url)
    assert (len(asked), JudgeAnswer.objects.count(), len(judge(says_no)), len(judge(says_no))) == (3, 9, 11, 0)
    edit_wording(round, Wording(instruction="Look closely."), actor="test")
    assert len(judge(says_no)) == 20
    assert "It saw an earlier wording" in exported(round, "methods.md")
    assert list(round.judges.order_by("pk").values_list("name", flat=True)) == ["m", "m (2)"]
    delete_round(round, typed_name="trial")
    assert not JudgeAnswer.objects.exists()


@pytest.mark.parametrize(
    "reply",
    [
        completion('{"verdict": "n'),
        completion("Yes, I think so."),
        completion({"verdict": "yes"}),
        completion({"verdict": "maybe"}),
        completion([{"verdict": "no"}]),
        completion("\0\ud800"),
        (200, {"choices": [{"message": {"content": None, "refusal": "I cannot."}}]}),
        (200, {"choices": []}),
        (400, {"error": "too long"}),
    ],
    ids=range(9),
)
def test_an_invalid_reply_is_tried_again_then_counted_and_never_guessed(reply):
    round = ready_round()
    calls = count()
    assert len(judge(lambda body: reply if next(calls) else says_no(body), "--limit", 3)) == 1 + 2 * 3
    assert Counter(JudgeAnswer.objects.values_list("verdict", flat=True)) == {"no": 1, "": 2}
    [found] = json.loads(exported(round, "tables.json"))["judges"]
    assert (found["answers"], found["invalid"]) == (1, 2)


def test_a_second_try_is_told_what_was_wrong():
    ready_round()
    requests = judge(
        lambda body: completion('```json\n{"verdict": "no"}\n```' if body["messages"][2:] else "{}"), "--limit", 1
    )
    assert "Choose a verdict" in requests[1]["messages"][-1]["content"]
    assert list(JudgeAnswer.objects.values_list("verdict", "tries", "fault")) == [("no", 2, "")]


@pytest.mark.parametrize(
    ("option", "status"), [("response_format", 400), ("response_format", 500), ("temperature", 422)]
)
def test_a_server_that_lacks_an_option_is_asked_without_it(option, status):
    ready_round()
    requests = judge(lambda body: (status, {"error": "unknown"}) if option in body else says_no(body))
    assert (JudgeAnswer.objects.filter(fault="").count(), option in requests[-20]) == (20, False)


def test_it_waits_as_a_429_says_and_rides_out_a_stall_and_a_failure():
    ready_round()
    moments = []

    def reply_to(body):
        moments.append(time.monotonic())
        if len(moments) == 4:
            time.sleep(1.5)
        return {2: (429, {}, {"Retry-After": "0.4"}), 6: (503, {})}.get(len(moments)) or says_no(body)

    judge(reply_to, "--concurrency", 1, "--limit", 4, "--timeout", 1)
    assert moments[2] - moments[1] >= 0.4
    assert (len(moments), JudgeAnswer.objects.filter(verdict="no").count()) == (7, 4)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (
            (401, {"error": f"Incorrect key {KEY}"}),
            r"refused the key in LATENTJURY_JUDGE_KEY \(401\).*Incorrect key \[the key\]",
        ),
        ((404, {"error": "no such model"}), "has no model 'm'"),
        ((429, {"error": {"code": "insufficient_quota"}}), "insufficient_quota"),
        ((200, "<html>"), "no chat completion"),
    ],
    ids=range(4),
)
def test_a_wrong_key_model_or_address_stops_it_at_once(monkeypatch, reply, cause):
    ready_round()
    monkeypatch.setenv("LATENTJURY_JUDGE_KEY", KEY)
    with judge_server(lambda _: reply) as (url, requests), pytest.raises(CommandError, match=cause):
        call_command("judge", "trial", "--model", "m", "--url", url)
    assert (len(requests), Judge.objects.count()) == (1, 0)


def test_a_dead_server_stops_it_at_once():
    ready_round()
    with judge_server(says_no) as (url, _):
        pass
    with pytest.raises(CommandError, match="cannot be reached"):
        call_command("judge", "trial", "--model", "m", "--url", url)


def test_only_our_own_key_is_sent_and_it_is_never_kept(monkeypatch):
    round = ready_round()
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "someone-elses")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Key: someone-elses")
    [request] = judge(says_no, "--limit", 1)
    assert not re.search("(?i)someone-elses|authorization", str(request["headers"]))
    monkeypatch.setenv("LATENTJURY_JUDGE_KEY", KEY)
    [request] = judge(lambda _: completion({"verdict": "no", "comment": KEY}), "--limit", 1)
    assert request["headers"]["Authorization"] == f"Bearer {KEY}"
    export = Export(round)
    kept = str([*JudgeAnswer.objects.values(), *Judge.objects.values(), *round.events.values()]).encode()
    assert KEY.encode() not in kept + b"".join(b"".join(export.content(name)) for name in export.bundled)


def test_the_report_sets_a_judge_beside_the_panel(admin):
    round = opened_round(shaped_lines(3, 3), decoys=2, annotators=10, answers_per_task=2)

    def likes_pca(body):
        is_pca = all("pca" in group["versions"]["0"] for group in task_in(body)["groups"])
        return completion({"verdict": "yes", "category": "insert_word"} if is_pca else {"verdict": "no"})

    judge(likes_pca)
    assert "This judge is unchecked" in words_of(admin.get("/rounds/trial/report/"))
    answer_by(round, lambda direction, _: YES if (direction.method, direction.number) == ("pca", 1) else NO)
    tables = json.loads(exported(round, "tables.json"))
    [found] = tables["judges"]
    assert (tables["answers"], tables["annotators"]) == (40, 10)
    assert [cell["score"] for cell in found["scores"]] == [0, 1, 0]
    agreement = found["agreement"]
    assert (agreement["pairs"], agreement["raw"], agreement["kappa"]) == (
        60,
        pytest.approx(5 / 6),
        pytest.approx(4 / 7),
    )
    assert agreement["people"] == {"pairs": 30, "raw": 1, "kappa": 1}
    assert found["differs_most"] == [{"model": "zebra", "method": "pca", "direction": 2, "judge": 1, "panel": 0}]
    page = words_of(admin.get("/rounds/trial/report/"))
    assert re.search(
        r"model-labelled.*in 83% of 60 pairs.*each other in 100%.*share that passed zebra 0\.00 \(0/2\)", page
    )
    assert "It answered as stand-in-1" in exported(round, "methods.md")
    assert "How to reply" in exported(round, "judge-prompt.txt")


def test_replies_that_were_cut_off_are_named_so_and_can_be_asked_again(capsys):
    ready_round()
    judge(lambda _: (200, {"choices": [{"message": {"content": ""}, "finish_reason": "length"}]}), "--limit", "3")
    assert "--max-tokens" in capsys.readouterr().out
    assert len(judge(says_no, "--retry-invalid")) == 20
    assert "20 of 20 tasks, 0 without a valid reply" in capsys.readouterr().out
    assert Counter(JudgeAnswer.objects.values_list("verdict", "tries")) == {("no", 1): 17, ("no", 4): 3}


def test_a_judge_can_be_removed_and_the_log_says_so(tmp_path):
    round = ready_round()
    for model in ("kept", "m"):
        judge(says_no, "--limit", "2", model=model)
    Export(round).write(tmp_path)
    call_command("judge", "trial", "--model", "m", "--remove")
    assert list(JudgeAnswer.objects.values_list("judge__name", flat=True)) == ["kept", "kept"]
    assert round.events.latest("pk").text == "Removed the model judge m, and its 2 answers."
    with pytest.raises(CommandError, match=r"does not name one judge of trial\. It has: kept"):
        call_command("judge", "trial", "--model", "m", "--remove")
    call_command("judge", "trial", "--model", "kept", "--remove")
    Export(round).write(tmp_path)
    assert not list(tmp_path.glob("judge*"))


def test_a_model_with_two_judges_does_not_say_which_to_remove():
    round = ready_round()
    judge(says_no, "--limit", "1")
    edit_wording(round, Wording(instruction="Another."), actor="test")
    judge(says_no, "--limit", "1")
    with pytest.raises(CommandError, match=r"It has: m \(1\), m \(2\)"):
        call_command("judge", "trial", "--model", "m", "--remove")
    call_command("judge", "trial", "--model", "m (1)", "--remove")
    assert Judge.objects.get().name == "m (2)"


def test_a_judges_replies_stand_beside_the_panels():
    round = opened_round(questions=[READY_MADE["fluency"]])
    answer_all(round, Judgement("no", replies={"fluency": 1}))
    judge(lambda _: completion({"verdict": "no", "replies": {"fluency": 3}}))
    assert "| PCA | zebra | 3.00 | 1.00 |" in exported(round, "tables.md")


def test_simulated_answers_do_not_check_a_judge():
    round = simulate(ready_round(name="dry"), actor="test")
    Round.objects.filter(pk=round.pk).update(name="trial")
    judge(says_no)
    assert "This judge is unchecked" in exported(Round.objects.get(name="trial"), "methods.md")


def test_a_real_server_with_a_small_model(admin, downloaded):
    pytest.importorskip("fastapi", reason="needs transformers[serving]")
    model = str(downloaded("HuggingFaceTB/SmolLM2-135M-Instruct"))
    answer_all(
        opened_round(shaped_lines(1, 3), instruction="Can you say what changes from the first line to the last?")
    )
    port = free_port()
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        model,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    server = subprocess.Popen(
        [*command, "--device", "cpu", "--dtype", "float32"], env=os.environ | {"HF_HUB_OFFLINE": "1"}
    )

    def is_up():
        assert server.poll() is None
        with suppress(OSError):
            return urlopen(f"http://127.0.0.1:{port}/health").status == 200

    try:
        wait_until(is_up)
        options = ["--limit", 2, "--concurrency", 1, "--max-tokens", 16]
        call_command("judge", "trial", "--model", model, "--url", f"http://127.0.0.1:{port}/v1", *options)
    finally:
        server.kill()
        server.wait()
    assert all(answer.raw_reply for answer in JudgeAnswer.objects.all())
    page = words_of(admin.get("/rounds/trial/report/"))
    assert re.search(
        r"was asked 2 of 20 tasks, and gave \d valid answers?; \d stayed invalid\. They are model-labelled", page
    )
