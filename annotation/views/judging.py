"""The pages on which annotators work."""

from collections.abc import Mapping
from dataclasses import asdict
from functools import lru_cache
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.middleware.csrf import get_token
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from annotation.answers.submitting import AnswerChanged, NotYours, give_consent, standing_of, submit_answer, why_fixed
from annotation.errors import Conflict, Invalid
from annotation.models import Annotator, Answer, Task
from annotation.protocol.forms import paper
from annotation.views.joining import annotator_page
from annotation.views.notices import wants_fragment

ANSWERS_PER_PAGE = 50
KEYS = {"verdict": "1234", "category": "qwertyuio", "reason": "asdf"}


@require_safe
@annotator_page
def next_task(request: HttpRequest, annotator: Annotator) -> HttpResponse:
    return _next_page(request, annotator, changed="changed" in request.GET)


@require_http_methods(["GET", "HEAD", "POST"])
@annotator_page
def task(request: HttpRequest, annotator: Annotator, key: str) -> HttpResponse:
    if request.method != "POST":
        return _answered_page(request, annotator, key)
    round, sent = annotator.round, request.POST
    revision = sent.get("revision", "")
    replaces = int(revision) if revision.isascii() and revision.isdigit() and len(revision) < 9 else None
    try:
        judgement = paper.read_judgement(sent, round.category_names)
        submit_answer(annotator=annotator, key=key, judgement=judgement, replaces=replaces)
    except NotYours as error:
        return _next_page(request, annotator, problem=str(error), status=error.status)
    except AnswerChanged as error:
        saved = paper.VERDICTS[error.answer.verdict]
        problem = f"You have already answered this task differently ({saved}), perhaps in another tab. "
        problem += "Send again to replace that."
        return _refused_page(
            request, annotator, key, {**sent.dict(), "revision": error.revision}, problem, error.status
        )
    except (Invalid, Conflict) as error:
        return _refused_page(request, annotator, key, sent.dict(), str(error), error.status)
    if "practice" in sent:
        return _answered_page(request, annotator, key)
    if wants_fragment(request):
        return _next_page(request, annotator, changed=replaces is not None)
    return HttpResponseRedirect(_home(round.name) + ("" if replaces is None else "?changed"), status=303)


@require_safe
@annotator_page
def back(request: HttpRequest, annotator: Annotator) -> HttpResponse:
    """To the answer given before the one named, or to the latest."""
    answers = annotator.answers.exclude(task__kind=Task.Kind.PRACTICE).order_by("-pk")
    before = request.GET.get("before", "")
    if current := before.isalnum() and answers.filter(task__key=before).first():
        answers = answers.filter(pk__lt=current.pk)
    key = answers.values_list("task__key", flat=True).first()
    return redirect("judge-task", annotator.round.name, key) if key else redirect("judge-answers", annotator.round.name)


@require_safe
@annotator_page
def answers(request: HttpRequest, annotator: Annotator) -> HttpResponse:
    given = annotator.answers.exclude(task__kind=Task.Kind.PRACTICE).select_related("task").order_by("pk")
    page = Paginator(given, ANSWERS_PER_PAGE).get_page(request.GET.get("page"))
    return _render(request, annotator, "answers", {"page": page, "query": request.GET})


@require_safe
@annotator_page
def instruction(request: HttpRequest, annotator: Annotator) -> HttpResponse:
    return _render(request, annotator, "instruction", {"round": annotator.round})


@require_POST
@annotator_page
def consent(request: HttpRequest, annotator: Annotator) -> HttpResponse:
    give_consent(annotator)
    return redirect("instruction", annotator.round.name)


def _next_page(
    request: HttpRequest, annotator: Annotator, problem: str = "", status: int = 200, *, changed: bool = False
) -> HttpResponse:
    standing = standing_of(annotator)
    context = {"standing": standing, "problem": problem, "changed": changed, "study": annotator.round.study}
    if standing.task is None:
        return _render(request, annotator, "resting", context, status)
    return _task_page(request, annotator, standing.task, {}, context, status)


def _answered_page(request: HttpRequest, annotator: Annotator, key: str) -> HttpResponse:
    answer = annotator.answers.select_related("task").filter(task__key=key).first()
    if answer is None:
        return _next_page(request, annotator)
    if answer.task.kind == Task.Kind.PRACTICE:
        expected = answer.task.expected.split()
        context = {"task": answer.task, "answer": answer, "expected": expected, "right": answer.verdict in expected}
        return _render(request, annotator, "feedback", context)
    values = {**asdict(answer.judgement), "revision": answer.revision}
    return _task_page(request, annotator, answer.task, values, _heading(annotator, answer))


def _heading(annotator: Annotator, answer: Answer | None) -> dict[str, Any]:
    standing = standing_of(annotator)
    if answer is None:
        return {"standing": standing}
    number = annotator.answers.exclude(task__kind=Task.Kind.PRACTICE).filter(pk__lte=answer.pk).count()
    return {"standing": standing, "answer_number": number, "saved": answer, "fixed": why_fixed(annotator, answer)}


def _refused_page(
    request: HttpRequest, annotator: Annotator, key: str, values: Mapping[str, Any], problem: str, status: int
) -> HttpResponse:
    """The same task again, with what they chose."""
    theirs = Task.objects.filter(key=key, assignments__seat__annotator=annotator).first()
    if theirs is None:
        return _next_page(request, annotator, problem, status)
    context = {**_heading(annotator, annotator.answers.filter(task=theirs).first()), "problem": problem}
    return _task_page(request, annotator, theirs, values, context, status)


def _task_page(
    request: HttpRequest,
    annotator: Annotator,
    task: Any,
    values: Mapping[str, Any],
    context: dict[str, Any],
    status: int = 200,
) -> HttpResponse:
    categories = tuple((category["name"], category["hint"]) for category in annotator.round.categories)
    context |= {
        "key": task.key,
        "sentences": task.sentences,
        "practice_number": task.number if task.kind == Task.Kind.PRACTICE else None,
        "revision": values.get("revision", ""),
        "fields": _fields(categories, values) if values else _blank_fields(categories),
        "at_most": annotator.round.study["stop"] != "never",
    }
    return _render(request, annotator, "task", context, status)


def _fields(categories: tuple[tuple[str, str], ...], values: Mapping[str, Any]) -> str:
    options = {
        "verdict": [(name, "") for name in paper.VERDICTS],
        "category": [*categories, (paper.CUSTOM, "")],
        "reason": [(name, "") for name in paper.REASONS],
    }
    choices = {
        field: [
            (name, hint, key, name == values.get(field)) for (name, hint), key in zip(named, KEYS[field], strict=False)
        ]
        for field, named in options.items()
    }
    return render_to_string("annotation/judge/fields.html", {"choices": choices, "values": values, "limits": paper})


@lru_cache(maxsize=32)
def _blank_fields(categories: tuple[tuple[str, str], ...]) -> str:
    return _fields(categories, {})


@lru_cache(maxsize=256)
def _home(round_name: str) -> str:
    return reverse("judge", args=[round_name])


def _render(
    request: HttpRequest, annotator: Annotator, page: str, context: dict[str, Any], status: int = 200
) -> HttpResponse:
    """Without the request's context, so that nothing of a staff session in the same browser can show here."""
    context |= {
        "layout": "annotation/judge/fragment.html" if wants_fragment(request) else "annotation/judge/base.html",
        "annotator": annotator,
        "home": _home(annotator.round.name),
        "mark_changes": annotator.round.study["mark_changes"],
        "csrf_token": get_token(request),
    }
    # The header tells the script that this is a page to show, and which address it belongs at.
    headers = {"X-Fragment": context["home"]} if wants_fragment(request) else {}
    return HttpResponse(render_to_string(f"annotation/judge/{page}.html", context), status=status, headers=headers)
