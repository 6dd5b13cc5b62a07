"""The pages that join generation, annotation and analysis."""

from collections import Counter
from typing import Any

from django.contrib import messages
from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from annotation.errors import Refused
from annotation.lib.phrases import counted
from annotation.models import Round
from annotation.panel.people import find_person
from annotation.panel.progress import progress_of_rounds, round_progress
from annotation.protocol.alignment import changes_html
from annotation.rounds.drafts import has_answers
from annotation.views import staffing
from annotation.views.access import admin_page, staff_page, user_of
from evalsite.actions import Order, perform
from generation.jobs import explorer
from generation.jobs.status import generation_status, review

SAMPLE_TASKS = 3
EXPLORER_WAIT_SECONDS = 3
EXPLORER_REMARKS = 20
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
    context: dict[str, Any] = {"round": round}
    if user_of(request).is_admin:
        context["events"] = round.events.order_by("-pk")[:30]
        context["has_answers"] = has_answers(round)
    if round.state == Round.State.GENERATING:
        return render(request, "evalsite/generating.html", {**context, "status": generation_status(round)})

    from analysis.core.power import detectable_difference

    progress = round_progress(round)
    missing = f"{counted(progress.waiting, 'answer is', 'answers are')} still missing. " if progress.waiting else ""
    reviewed = review(round)
    samples = [cell["sample"] for cell in reviewed.methods[::-1] if cell["sample"]]
    samples = samples[:: max(1, len(samples) // SAMPLE_TASKS)][:SAMPLE_TASKS]
    cells = [(cell["model"], cell["directions"]) for cell in reviewed.methods]
    context |= {
        "review": reviewed,
        "samples": [round.tasks.filter(direction=pk).select_related("direction").earliest("number") for pk in samples],
        "progress": progress,
        "closing_question": missing + "Annotators will not be able to add or change answers.",
        "task_count": (tasks := sum(cell["task_total"] for cell in reviewed.methods)),
        "tasks_each": -(-tasks * round.rules.answers_per_task // round.rules.annotators),
        "power": detectable_difference(min(n for _, n in cells), max(Counter(model for model, _ in cells).values())),
    }
    return render(request, "evalsite/overview.html", context)


@require_POST
@admin_page
def act(request: HttpRequest, round: Round, action: str) -> HttpResponse:
    try:
        messages.success(request, perform(action, Order.of(round, user_of(request).username, request.POST)))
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


@staff_page
def explore(request: HttpRequest, round: Round) -> HttpResponse:
    from analysis.formats.plain import records
    from analysis.report.atlas import one_direction, remarks_on

    study, asked = round.study, request.GET
    models, methods = [entry["name"] for entry in study.get("models", [])], study.get("methods", [])
    model = asked.get("model") or next(iter(models), "")
    method = asked.get("method") or ("pca" if "pca" in methods else next(iter(methods), ""))
    number = asked.get("direction") or "1"
    direction = explorer.find_direction(
        round, model, method, int(number) if number.isdecimal() and len(number) < 9 else 0
    )
    sentence = asked.get("sentence", "")
    example = direction.tasks.order_by("number").values_list("sentences", flat=True).first()
    context: dict[str, Any] = {
        "round": round,
        "models": models,
        "methods": methods,
        "direction": direction,
        "row": records(one_direction(direction))[0],
        "comments": remarks_on(direction, EXPLORER_REMARKS),
        "sentence": sentence or (example[0][2] if example else ""),
    }
    if sentence.strip():
        try:
            versions = explorer.versions_along(direction, sentence, EXPLORER_WAIT_SECONDS)
        except Refused as error:
            is_private = isinstance(error, explorer.DecodingFailed) and not user_of(request).is_admin
            context["problem"] = "The worker could not decode this. An admin can see why." if is_private else str(error)
        else:
            context["waiting"] = versions is None
            if versions:
                middle = versions[explorer.STOPS.index(0)]
                context["stops"] = [
                    (stop, changes_html(middle, text)) for stop, text in zip(explorer.STOPS, versions, strict=True)
                ]
    return render(request, "evalsite/explore.html", context)
