"""An admin's walk through an annotator's whole journey, on the annotator's own pages. Nothing is stored."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import get_token
from django.shortcuts import redirect
from django.template.loader import render_to_string

from annotation.answers.submitting import Standing, way_back
from annotation.errors import Conflict, Invalid
from annotation.models import Annotator, Answer, Round, Task
from annotation.rounds.checks import known_tasks
from annotation.views.access import admin_page
from annotation.views.judging import feedback_on
from annotation.views.notices import wants_fragment
from annotation.views.questions import draw_questions

REAL_TASKS = 3
CHECKS = 2


@admin_page
def journey(request: HttpRequest, round: Round) -> HttpResponse:
    """The address holds the step, and then whatever an annotator's page would put after its own."""
    if round.state == Round.State.GENERATING:
        raise Conflict(f"{round.name} is still generating, so it has no tasks to show.")
    page = request.GET.get("page", "")
    asked = request.GET.get("step", "")
    step = int(asked) if asked.isdecimal() and len(asked) < 4 else 0
    if "decline" in request.POST:
        return _resting(request, round, "declined")
    if not asked and round.rules.consent:
        return _resting(request, round, "consent")
    if not asked or page.startswith(("instruction", "consent")):
        return _render(request, round, step, "instruction", {"round": round})
    tasks = _tasks_of(round)
    if request.method == "POST" and step < len(tasks):
        return _answered(request, round, tasks, step)
    return _at(request, round, tasks, step)


def _tasks_of(round: Round) -> list[Task]:
    known = known_tasks(round)
    practice = [task for task in known if task.is_practice]
    real = list(round.tasks.real().order_by("key")[:REAL_TASKS])
    return [*practice, *real, *known[len(practice) :][:CHECKS]]


def _answered(request: HttpRequest, round: Round, tasks: list[Task], step: int) -> HttpResponse:
    task = tasks[step]
    try:
        judgement = round.rules.answer_form.read(request.POST)
    except Invalid as error:
        return _at(request, round, tasks, step, error)
    if task.is_practice:
        answer = Answer(verdict=judgement.verdict, choice=judgement.choice)
        return _render(request, round, step + 1, "feedback", feedback_on(task, answer))
    return _at(request, round, tasks, step + 1) if wants_fragment(request) else redirect(_home(request, step + 1))


def _at(request: HttpRequest, round: Round, tasks: list[Task], step: int, fault: Invalid | None = None) -> HttpResponse:
    total = sum(not task.is_practice for task in tasks)
    if step >= len(tasks):
        crowd = round.rules.crowd
        ending = (crowd.completion_code, way_back(crowd, Annotator())) if crowd else ("", "")
        return _render(request, round, step, "resting", {"standing": Standing("done", None, total, total, *ending)})
    context = {
        "standing": Standing("open", None, sum(not task.is_practice for task in tasks[:step]), total),
        "task": tasks[step],
        "problem": str(fault or ""),
        "questions": draw_questions(round.rules.answer_form, request.POST.dict() if fault else {}, fault),
    }
    return _render(request, round, step, "task", context)


def _resting(request: HttpRequest, round: Round, state: str) -> HttpResponse:
    addresses = {"home": request.path, "consent_address": _home(request, 0) + "consent/"}
    return _render(request, round, 0, "resting", {"standing": Standing(state, None, 0, 0), **addresses})


def _home(request: HttpRequest, step: int) -> str:
    return f"{request.path}?step={step}&page="


def _render(request: HttpRequest, round: Round, step: int, page: str, context: dict[str, Any]) -> HttpResponse:
    shared = {
        "layout": "annotation/judge/fragment.html" if wants_fragment(request) else "annotation/judge/base.html",
        "is_preview": True,
        "way_out": round.get_absolute_url(),
        "home": _home(request, step),
        "rules": round.rules,
        "csrf_token": get_token(request),
    }
    headers = {"X-Fragment": _home(request, step)} if wants_fragment(request) else {}
    return HttpResponse(render_to_string(f"annotation/judge/{page}.html", shared | context), headers=headers)
