"""The pages that join generation, annotation and analysis."""

from collections import Counter
from typing import Any

import tomli_w
from django.contrib import messages
from django.db import connection
from django.db.models import Sum
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from analysis.public_study import public_study
from annotation.errors import Conflict, PartlyDone, Refused
from annotation.models import Round, Task
from annotation.panel.people import find_person
from annotation.panel.progress import progress_of_rounds, round_progress
from annotation.protocol.methods import SAMPLED
from annotation.protocol.sizing import Plan, describe_sizing
from annotation.rounds.drafts import has_answers
from annotation.rounds.effort import describe_effort, expected_effort, real_tasks_each
from annotation.views import staffing
from annotation.views.access import admin_page, staff_page, user_of
from evalsite.actions import Order, perform
from evalsite.next_step import closing_question, next_step
from generation.jobs.status import generation_status
from generation.review import Review, review

SAMPLE_TASKS = 3
PANEL_ACTIONS = ("open", "email", "newcomer", "share", "reissue-open-link")
TYPED_ACTIONS = ("newcomer", "rename", "exclude")


def healthz(request: HttpRequest) -> HttpResponse:
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")
    return HttpResponse("ok\n", content_type="text/plain")


@staff_page
def rounds(request: HttpRequest) -> HttpResponse:
    listed = list(Round.objects.order_by("-pk").only("name", "state", "simulated", "created_at"))
    progress = progress_of_rounds(listed)
    rows = [
        {
            "round": round,
            "progress": progress[round.pk],
            "generation": generation_status(round) if round.state == Round.State.GENERATING else None,
        }
        for round in listed
    ]
    return render(request, "evalsite/rounds.html", {"rows": rows})


@staff_page
def overview(request: HttpRequest, round: Round) -> HttpResponse:
    settings = public_study(round, keep_names=user_of(request).is_admin)
    del settings["instruction"]
    context: dict[str, Any] = {"round": round, "settings": tomli_w.dumps(settings, multiline_strings=True)}
    if user_of(request).is_admin:
        context["events"] = round.events.order_by("-pk")[:30]
        context["has_answers"] = has_answers(round)
    if round.state == Round.State.GENERATING:
        return render(request, "evalsite/generating.html", {**context, "status": generation_status(round)})

    from analysis.core.power import detectable_difference

    progress = round_progress(round)
    reviewed = review(round)
    tasks = round.directions.aggregate(tasks=Sum("task_count"))["tasks"]
    plan = _plan_of(round, reviewed)
    two_largest = sorted(plan.counts.values())[-2:]
    most_methods = max(Counter(cell.model for cell in reviewed.methods).values())
    context |= {
        "review": reviewed,
        "samples": _sample_tasks(round, reviewed),
        "progress": progress,
        "next_step": next_step(round, progress, is_admin=user_of(request).is_admin),
        "closing_question": closing_question(round, progress),
        "task_count": tasks,
        "tasks_each": real_tasks_each(round),
        "effort": []
        if round.opened_at
        else describe_effort(round.rules, expected_effort(round.rules, real_tasks_each(round))),
        "sizing": describe_sizing(plan),
        "power": detectable_difference(two_largest[0], most_methods),
    }
    return render(request, "evalsite/overview.html", context)


def _plan_of(round: Round, reviewed: Review) -> Plan:
    cells = reviewed.methods
    with_tasks = sum(cell.directions - cell.without_effect for cell in cells)
    tasks_per_direction = max(1, sum(cell.task_total for cell in cells) // max(1, with_tasks))
    sampled = {*SAMPLED, *(method for record in round.provenance.models.values() for method in record.sampled)}
    return Plan(
        round.rules, {(cell.model, cell.method): cell.directions for cell in cells}, tasks_per_direction, sampled
    )


def _sample_tasks(round: Round, reviewed: Review) -> list[Task]:
    """From methods and models that lie far apart."""
    directions = [cell.sample for cell in reversed(reviewed.methods) if cell.sample]
    step = max(1, len(directions) // SAMPLE_TASKS)
    tasks = round.tasks.select_related("direction")
    return [tasks.filter(direction=pk).earliest("number") for pk in directions[::step][:SAMPLE_TASKS]]


@require_POST
@admin_page
def act(request: HttpRequest, round: Round, action: str) -> HttpResponse:
    order = Order.of(round, user_of(request).username, request.POST)
    try:
        if "shown" in request.POST:
            _require_unchanged(order, request.POST["shown"])
        if action == "resume" and request.POST.get("seen_state") == "paused" and round.state == Round.State.CLOSED:
            raise Conflict("The round has been closed meanwhile. To take answers again, press Reopen.")
        outcome = perform(action, order)
        messages.add_message(
            request, messages.WARNING if isinstance(outcome, PartlyDone) else messages.SUCCESS, outcome
        )
    except Refused as error:
        messages.error(request, str(error))
        if action in TYPED_ACTIONS and (page := _page_with_what_was_typed(request, round, action)):
            page.status_code = error.status
            return page
    else:
        if action in ("delete", "simulate"):
            return redirect("rounds")
    at_panel = round.opened_at and (action in PANEL_ACTIONS or "annotator" in request.POST)
    return redirect("panel", round.name) if at_panel else redirect(round)


def _require_unchanged(order: Order, shown: str) -> None:
    """So that a stale tab never silently puts back an old name or address."""
    person = order.person
    now = f"{person.name} {person.email}"
    if now not in (shown, f"{order.name} {order.email}"):
        raise Conflict(f"Since you opened this page, they have become: {now.strip()}. Save again to replace that.")


def _page_with_what_was_typed(request: HttpRequest, round: Round, action: str) -> HttpResponse | None:
    if not round.opened_at:
        return None
    if action == "newcomer":
        return staffing.panel_page(request, round)
    try:
        person = find_person(round, request.POST.get("annotator", ""))
    except Refused:
        return None
    return staffing.person_page(request, person)
