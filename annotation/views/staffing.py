"""The admin's pages for a round's panel."""

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import content_disposition_header

from annotation.errors import Refused
from annotation.lib.bulk import snapshot
from annotation.lib.phrases import counted
from annotation.lib.sheets import csv_chunks
from annotation.links import crowd_link, invited, links_are_local, personal_link
from annotation.models import Annotator, Round
from annotation.panel.mailing import LOCAL_LINKS
from annotation.panel.paying import ids_to_approve, vacancies
from annotation.panel.people import is_unnamed, name_panel
from annotation.panel.progress import PersonProgress, panel_progress, person_progress, round_progress
from annotation.rounds.effort import describe_effort, expected_effort, money, real_tasks_each, reward_for
from annotation.rounds.lifecycle import require_real
from annotation.views.access import admin_page


@admin_page
def panel(request: HttpRequest, round: Round) -> HttpResponse:
    if not round.opened_at:
        return redirect(round)
    if request.method != "POST":
        return panel_page(request, round)
    try:
        named = name_panel(round, request.POST.get("people", ""))
    except Refused as error:
        messages.error(request, str(error))
        return panel_page(request, round, error.status)
    messages.success(request, f"Named {counted(named, 'annotator')}." if named else "They are all on the panel.")
    return redirect("panel", round.name)


def panel_page(request: HttpRequest, round: Round, status: int = 200) -> HttpResponse:
    with snapshot():
        people = panel_progress(round)
        progress = round_progress(round)
    rows = []
    for person in people:
        link = _link(person.annotator) if person.seated else ""
        rows.append({"person": person, "link": link, "pay": _pay_of(round, person)})
    context = {
        "round": round,
        "rows": rows,
        "progress": progress,
        "unnamed": any(person.seated and is_unnamed(person.annotator) for person in people),
        "has_addresses": any(person.annotator.email for person in people),
        "has_checks": any(person.checks for person in people),
        "has_set_aside": any(person.set_aside for person in people),
        "crowd_link": crowd_link(round) if round.rules.crowd else "",
        "has_flags": not round.simulated and any(person.flags for person in people),
        **_mailing(round),
    }
    if not round.simulated:
        effort = expected_effort(round.rules, real_tasks_each(round), round)
        context["effort"] = describe_effort(round.rules, effort, round.provenance.planned_minutes)
    if round.rules.crowd:
        context["vacancies"] = vacancies(round)
        context["to_approve"] = ids_to_approve(people)
        endings = ["excluded", "left", "replaced"]
        if round.state == Round.State.CLOSED:
            endings += ["cut off", "link revoked"]
        context["cut_off"] = sum(bool(person.mix) and person.status in endings for person in people)
    return render(request, "annotation/panel.html", context, status=status)


@admin_page
def person(request: HttpRequest, round: Round, number: int) -> HttpResponse:
    return person_page(request, get_object_or_404(round.annotators, number=number))


def person_page(request: HttpRequest, annotator: Annotator) -> HttpResponse:
    context = {
        "round": annotator.round,
        "person": annotator,
        "progress": person_progress(annotator),
        "link": _link(annotator),
        "can_return": annotator.has_left
        and hasattr(annotator, "kept_seat")
        and not annotator.exclusion
        and not annotator.revoked,
        **_mailing(annotator.round),
    }
    return render(request, "annotation/person.html", context)


def _pay_of(round: Round, person: PersonProgress) -> dict[str, str]:
    """What their time costs at the study's rate and, once they have finished, what the planned reward comes to."""
    crowd = round.rules.crowd
    if not (crowd and crowd.pay_per_hour):
        return {}
    pay = {"cost": money(crowd.pay_per_hour * person.minutes / 60, crowd)}
    if person.annotator.finished_at and person.minutes and (planned := round.provenance.planned_minutes):
        pay["hourly"] = money(60 * reward_for(planned, crowd.pay_per_hour) / person.minutes, crowd)
    return pay


def _mailing(round: Round) -> dict[str, object]:
    return {
        "can_email": settings.EMAIL_IS_CONFIGURED and round.state != Round.State.CLOSED,
        "local_links": LOCAL_LINKS if links_are_local() else "",
    }


@admin_page
def links(request: HttpRequest, round: Round) -> StreamingHttpResponse:
    require_real(round)
    rows = [(person.pseudonym, person.name, person.email, personal_link(person)) for person in invited(round)]
    headers = {"Content-Disposition": content_disposition_header(True, f"{round.name}-links.csv") or ""}
    chunks = csv_chunks(("annotator", "name", "email", "link"), rows)
    return StreamingHttpResponse(chunks, content_type="text/csv; charset=utf-8", headers=headers)


def _link(annotator: Annotator) -> str:
    return "" if annotator.revoked or annotator.round.simulated else personal_link(annotator)
