"""The pages on which annotators work."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.middleware.csrf import get_token
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from annotation.answers.queue import QueuedTask
from annotation.answers.submitting import (
    AnswerChanged,
    NotYours,
    OtherBrowser,
    Standing,
    give_consent,
    standing_of,
    submit_answer,
    why_fixed,
)
from annotation.errors import Conflict, Invalid, Refused
from annotation.models import Annotator, Answer, Task
from annotation.panel.crowd import note_presence, seat_again
from annotation.protocol.forms.labels import label
from annotation.views.joining import already_consented, annotator_page
from annotation.views.notices import wants_fragment
from annotation.views.questions import draw_questions

ANSWERS_PER_PAGE = 50


@require_safe
@annotator_page
def next_task(request: HttpRequest, annotator: Annotator) -> HttpResponse:
    return _next_page(request, annotator, changed="changed" in request.GET)


@require_http_methods(["GET", "HEAD", "POST"])
@annotator_page
def task(request: HttpRequest, annotator: Annotator, key: str) -> HttpResponse:
    if request.method != "POST":
        return _answered_page(request, annotator, key)
    round = annotator.round
    sent = request.POST
    revision = sent.get("revision", "")
    replaces = int(revision) if re.fullmatch(r"[0-9]{1,8}", revision) else None
    try:
        judgement = round.rules.answer_form.read(sent)
        submit_answer(annotator=annotator, key=key, judgement=judgement, replaces=replaces)
    except (NotYours, OtherBrowser) as error:
        return _next_page(request, annotator, problem=str(error), status=error.status)
    except AnswerChanged as error:
        problem = Conflict(
            f"An earlier answer of yours to this task is saved ({label(error.answer.given)}), from another tab or "
            "from a try that seemed to fail. Send again to replace it."
        )
        return _refused_page(request, annotator, key, {**sent.dict(), "revision": error.revision}, problem)
    except (Invalid, Conflict) as error:
        if round.rules.crowd and standing_of(annotator).state in ("paused", "closed"):
            return _next_page(request, annotator, str(error), error.status)  # it has their code and their next step
        return _refused_page(request, annotator, key, sent.dict(), error)
    if "practice" in sent:
        return _answered_page(request, annotator, key)
    if wants_fragment(request):
        return _next_page(request, annotator, changed=replaces is not None)
    return HttpResponseRedirect(_home(round.name) + ("" if replaces is None else "?changed"), status=303)


@require_safe
@annotator_page
def back(request: HttpRequest, annotator: Annotator) -> HttpResponse:
    """To the answer given before the one named, or to the latest."""
    if annotator.is_guest:
        return _only_carry_on(request, annotator)
    answers = annotator.answers.without_practice().order_by("-pk")
    before = request.GET.get("before", "")
    current = answers.filter(task__key=before).first() if before.isalnum() else None
    if current:
        answers = answers.filter(pk__lt=current.pk)
    key = answers.values_list("task__key", flat=True).first()
    if key is None:
        return redirect("judge-answers", annotator.round.name)
    return redirect("judge-task", annotator.round.name, key)


@require_safe
@annotator_page
def answers(request: HttpRequest, annotator: Annotator) -> HttpResponse:
    if annotator.is_guest:
        return _only_carry_on(request, annotator)
    given = annotator.answers.without_practice().select_related("task").order_by("pk")
    page = Paginator(given, ANSWERS_PER_PAGE).get_page(request.GET.get("page"))
    return _render(request, annotator, "answers", {"page": page, "query": request.GET})


@require_safe
@annotator_page
def instruction(request: HttpRequest, annotator: Annotator) -> HttpResponse:
    return _render(request, annotator, "instruction", {"round": annotator.round})


@require_POST
@annotator_page
def consent(request: HttpRequest, annotator: Annotator) -> HttpResponse:
    if "decline" in request.POST:
        if annotator.consented_at:
            return already_consented(request)
        return _render(request, annotator, "resting", {"standing": Standing("declined", None, 0, 0)})
    give_consent(annotator)
    return redirect("instruction", annotator.round.name)


@require_POST
@annotator_page
def present(request: HttpRequest, annotator: Annotator) -> HttpResponse:
    """The script says so each minute, while a participant reads the instruction or their first task."""
    note_presence(annotator)
    return HttpResponse(status=204)


def _only_carry_on(request: HttpRequest, annotator: Annotator) -> HttpResponse:
    return _next_page(request, annotator, str(OtherBrowser()), OtherBrowser.status)


def _next_page(
    request: HttpRequest, annotator: Annotator, problem: str = "", status: int = 200, *, changed: bool = False
) -> HttpResponse:
    standing = standing_of(annotator)
    if standing.reason == "idle" and seat_again(annotator):
        standing = standing_of(annotator)
    context = {"standing": standing, "problem": problem, "changed": changed}
    if standing.task is None:
        return _render(request, annotator, "resting", context, status)
    return _task_page(request, annotator, standing.task, {}, context, status)


def _answered_page(request: HttpRequest, annotator: Annotator, key: str) -> HttpResponse:
    answer = annotator.answers.select_related("task").filter(task__key=key).first()
    if answer is None:
        return _next_page(request, annotator)
    if answer.task.is_practice:
        return _render(request, annotator, "feedback", feedback_on(answer.task, answer))
    if annotator.is_guest:
        return _only_carry_on(request, annotator)
    values = {**answer.judgement.as_sent(), "revision": answer.revision}
    return _task_page(request, annotator, answer.task, values, _heading(annotator, answer))


def feedback_on(task: Task, answer: Answer) -> dict[str, Any]:
    expected = task.expected.split()
    return {"task": task, "answer": answer, "expected": expected, "right": answer.given in expected}


def _heading(annotator: Annotator, answer: Answer | None) -> dict[str, Any]:
    standing = standing_of(annotator)
    if answer is None:
        return {"standing": standing}
    number = annotator.answers.without_practice().filter(pk__lte=answer.pk).count()
    return {"standing": standing, "answer_number": number, "saved": answer, "fixed": why_fixed(annotator, answer)}


def _refused_page(
    request: HttpRequest, annotator: Annotator, key: str, values: Mapping[str, Any], refusal: Refused
) -> HttpResponse:
    """The same task again, with what they chose."""
    theirs = Task.objects.filter(key=key, assignments__seat__annotator=annotator).first()
    if theirs is None or (annotator.is_guest and annotator.answers.filter(task=theirs).exists()):
        return _next_page(request, annotator, str(refusal), refusal.status)
    context = {**_heading(annotator, annotator.answers.filter(task=theirs).first()), "problem": str(refusal)}
    return _task_page(request, annotator, theirs, values, context, refusal.status, refusal)


def _task_page(
    request: HttpRequest,
    annotator: Annotator,
    task: Task | QueuedTask,
    values: Mapping[str, Any],
    context: dict[str, Any],
    status: int = 200,
    refusal: Refused | None = None,
) -> HttpResponse:
    context |= {
        "task": task,
        "revision": values.get("revision", ""),
        "questions": draw_questions(annotator.round.rules.answer_form, values, refusal),
    }
    return _render(request, annotator, "task", context, status)


@lru_cache(maxsize=256)
def _home(round_name: str) -> str:
    return reverse("judge", args=[round_name])


def _render(
    request: HttpRequest, annotator: Annotator, page: str, context: dict[str, Any], status: int = 200
) -> HttpResponse:
    """Without the request's context, so that nothing of a staff session in the same browser can show here."""
    standing = context.get("standing")
    may_be_new = bool(annotator.participant) and page in ("instruction", "task") and not (standing and standing.done)
    if may_be_new:
        note_presence(annotator)
    context |= {
        "keeps_seat": may_be_new,
        "consent_address": _home(annotator.round.name) + "consent/",
        "layout": "annotation/judge/fragment.html" if wants_fragment(request) else "annotation/judge/base.html",
        "annotator": annotator,
        "home": _home(annotator.round.name),
        "rules": annotator.round.rules,
        "csrf_token": get_token(request),
    }
    # The header tells the script that this is a page to show, and which address it belongs at.
    headers = {"X-Fragment": context["home"]} if wants_fragment(request) else {}
    return HttpResponse(render_to_string(f"annotation/judge/{page}.html", context), status=status, headers=headers)
