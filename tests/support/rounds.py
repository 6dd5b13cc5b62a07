"""Rounds and people inside the test's own process."""

import csv
import io
import re
from collections import Counter
from html import unescape
from pathlib import Path
from tempfile import TemporaryDirectory

from django.test import Client

from analysis.exports import Export
from annotation.accounts import add_user
from annotation.answers.submitting import standing_of, submit_answer
from annotation.links import LINK, TOKEN, secret_of
from annotation.models import Annotator, Answer, Assignment
from annotation.protocol.forms.form import Judgement
from annotation.protocol.rules import Rules
from annotation.protocol.study import Study
from annotation.rounds.lifecycle import find_round
from annotation.rounds.opening import open_round
from generation.importing import import_round
from generation.jobs.planning import create_round
from generation.jobs.worker import run_waiting_jobs
from tests.support.tasks import task_lines, write_lines

YES = Judgement("yes", "insert_word")
PARTIAL = Judgement("partial", "basic_properties", reason="few_sentences")
NO = Judgement("no")
SMALL_STUDY = {
    "name": "small",
    "methods": ["pca", "random"],
    "directions": 2,
    "annotators": 5,
    "corpus_sentences": 300,
    "sentences": 8,
    "max_sentences": 18,
    "magnitude": 20,
    "max_tokens": 24,
    "models": [{"name": "zebra", "checkpoint": "starter:captions"}],
}
SMALL_STEERING = {
    "name": "steered",
    "methods": ["pca", "random"],
    "directions": 2,
    "annotators": 5,
    "corpus_sentences": 30,
    "sentences": 6,
    "max_sentences": 12,
    "max_tokens": 6,
    "precision": "float32",
}


def ready_round(lines=None, **rules):
    with TemporaryDirectory() as folder:
        path = write_lines(Path(folder, "tasks.jsonl"), lines or task_lines())
        return import_round(Rules(**{"name": "trial", "annotators": 5, **rules}), path, actor="test")


def opened_round(lines=None, **rules):
    round = ready_round(lines, **rules)
    open_round(round, actor="test")
    return round


def generated_round(folder=None, **changes):
    round = create_round(Study(**SMALL_STUDY | changes), folder=folder, actor="test")
    run_waiting_jobs()
    round.refresh_from_db()
    return round


def steered_round(checkpoint, folder=None, model=None, **changes):
    entry = {"name": "zebra", "checkpoint": str(checkpoint), **(model or {})}
    round = create_round(Study(**SMALL_STEERING | changes, models=[entry]), folder=folder or checkpoint, actor="test")
    run_waiting_jobs()
    assert not list(round.jobs.exclude(error="").values_list("error", flat=True))
    return find_round(round.name)


def person(round, number=1):
    return Annotator.objects.select_related("round").get(round=round, number=number)


def answer_next(annotator, judgement=NO):
    """The key of the task that they answered, or None if they had none."""
    if task := standing_of(annotator).task:
        submit_answer(annotator=annotator, key=task.key, judgement=judgement)
    return task and task.key


def answer_all(round, judgement=NO):
    for annotator in round.annotators.filter(seat__isnull=False).select_related("round"):
        while answer_next(annotator, judgement):
            pass


def signed_in(role):
    client = Client()
    client.force_login(add_user(f"the-{role}", role), "django.contrib.auth.backends.ModelBackend")
    return client


def staff_api(role):
    return Client(headers={"Authorization": f"Bearer {secret_of(add_user(f'the-{role}', role), TOKEN)}"})


def browser_of(annotator, **options):
    client = Client(**options)
    assert client.get(f"/join/{secret_of(annotator, LINK)}/").status_code == 302
    return client


def api_of(annotator):
    return Client(headers={"Authorization": f"Bearer {secret_of(annotator, TOKEN)}"})


def assert_dealing_rules_hold(round):
    """For a panel large enough that nobody need see a direction twice."""
    real = Assignment.objects.filter(task__round=round).exclude(task__direction=None)
    assert set(Counter(real.values_list("task", flat=True)).values()) == {round.rules.answers_per_task}
    counted = Answer.objects.filter(assignment__in=real, excluded=False)
    assert sorted(counted.values_list("assignment", flat=True)) == sorted(
        real.filter(status="answered").values_list("pk", flat=True)
    )
    given = Answer.objects.filter(assignment__in=real).values_list("annotator", "task__direction")
    queued = real.exclude(status="answered").exclude(seat__annotator=None)
    seen = [*given, *queued.values_list("seat__annotator", "task__direction")]
    assert len(seen) == len(set(seen))


def exported(round, name, **options):
    return b"".join(Export(find_round(round.name), **options).content(name)).decode()


def exported_rows(round, name):
    return list(csv.DictReader(io.StringIO(exported(round, name))))


def words_of(response):
    """A page's text, without its markup."""
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def form_of(response, button):
    """The address and the hidden fields of the form that has this button."""
    form = next(form for form in re.findall(r"(?s)<form.*?</form>", response.text) if button in form)
    action = re.search(r'action="([^"]*)"', form)
    hidden = re.findall(r'type="hidden"\s+name="(\w+)"\s+value="([^"]*)"', form)
    return action[1] if action else response.request["PATH_INFO"], {name: unescape(value) for name, value in hidden}


def answer_by(round, judge, people=None):
    """Everyone, or the people with these numbers, answers as `judge(direction, their number)` says."""
    for number in people or round.annotators.order_by("number").values_list("number", flat=True):
        annotator = person(round, number)
        while task := standing_of(annotator).task:
            answer_next(annotator, judge(round.tasks.get(key=task.key).direction, number))
