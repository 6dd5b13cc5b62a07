"""The admin's pages for a round's panel and its wording."""

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import content_disposition_header

from annotation.access import admin_page, user_of
from annotation.errors import Refused
from annotation.links import crowd_link, invited, personal_link
from annotation.models import Annotator, Round
from annotation.people import name_panel
from annotation.progress import panel_progress, round_progress
from annotation.rounds import edit_wording, require_real
from annotation.rules import Wording, parse
from annotation.sheets import csv_chunks
from annotation.vocabulary import category_label


@admin_page
def panel(request: HttpRequest, round: Round) -> HttpResponse:
    if request.method == "POST":
        try:
            messages.success(request, f"Named {name_panel(round, request.POST.get('people', ''))} annotators.")
            return redirect("panel", round.name)
        except Refused as error:
            messages.error(request, str(error))
    people = panel_progress(round)
    context = {
        "round": round,
        "people": [(person, _link(round, person.annotator) if person.seated else "") for person in people],
        "progress": round_progress(round),
        "unnamed": any(person.seated and person.annotator.name == person.annotator.pseudonym for person in people),
        "has_checks": any(person.checks for person in people),
        "crowd_link": crowd_link(round) if round.rules.crowd else "",
        "can_email": settings.EMAIL_IS_CONFIGURED,
    }
    return render(request, "annotation/panel.html", context, status=400 if request.method == "POST" else 200)


@admin_page
def person(request: HttpRequest, round: Round, number: int) -> HttpResponse:
    annotator = get_object_or_404(round.annotators, number=number)
    context = {
        "round": round,
        "person": annotator,
        "link": _link(round, annotator),
        "seated": hasattr(annotator, "seat"),
        "answered": annotator.answers.count(),
        "can_email": settings.EMAIL_IS_CONFIGURED,
    }
    return render(request, "annotation/person.html", context)


@admin_page
def links(request: HttpRequest, round: Round) -> StreamingHttpResponse:
    require_real(round)
    rows = [(person.pseudonym, person.name, person.email, personal_link(person)) for person in invited(round)]
    headers = {"Content-Disposition": content_disposition_header(True, f"{round.name}-links.csv") or ""}
    chunks = csv_chunks(("annotator", "name", "email", "link"), rows)
    return StreamingHttpResponse(chunks, content_type="text/csv; charset=utf-8", headers=headers)


@admin_page
def wording(request: HttpRequest, round: Round) -> HttpResponse:
    lines = [
        f"{category_label(category['name'])}: {category['hint']}".removesuffix(": ") for category in round.categories
    ]
    typed = {"instruction": round.instruction, "categories": "\n".join(lines)}
    if request.method == "POST":
        unchanged = request.POST.get("categories", "").splitlines() == lines
        typed = {field: request.POST.get(field, "").replace("\r\n", "\n") for field in typed}
        split = [line.partition(":") for line in typed["categories"].splitlines() if line.strip()]
        categories = (
            round.categories if unchanged else [{"name": name.strip(), "hint": hint.strip()} for name, _, hint in split]
        )
        try:
            edit_wording(round, parse(Wording, {**typed, "categories": categories}), actor=user_of(request).username)
            messages.success(request, "Saved.")
            return redirect("wording", round.name)
        except Refused as error:
            messages.error(request, str(error))
    return render(
        request, "annotation/wording.html", {"round": round, **typed}, status=400 if request.method == "POST" else 200
    )


def _link(round: Round, annotator: Annotator) -> str:
    return "" if annotator.revoked or round.simulated else personal_link(annotator)
