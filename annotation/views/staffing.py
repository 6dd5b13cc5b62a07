"""The admin's pages for a round's panel and its wording."""

import hashlib
import re

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils.http import content_disposition_header

from annotation.errors import Conflict, Refused
from annotation.lib.bulk import snapshot
from annotation.lib.phrases import counted
from annotation.lib.sheets import csv_chunks
from annotation.links import crowd_link, invited, links_are_local, personal_link
from annotation.models import Annotator, Round
from annotation.panel.mailing import LOCAL_LINKS, has_been_emailed
from annotation.panel.people import is_unnamed, name_panel
from annotation.panel.progress import panel_progress, person_progress, round_progress
from annotation.protocol.forms.paper import category_label
from annotation.protocol.rules import Wording, parse
from annotation.rounds.lifecycle import edit_wording, require_real
from annotation.views.access import admin_page, user_of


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
        rows.append({"person": person, "link": link, "emailed": has_been_emailed(person.annotator)})
    context = {
        "round": round,
        "rows": rows,
        "progress": progress,
        "unnamed": any(person.seated and is_unnamed(person.annotator) for person in people),
        "has_addresses": any(person.annotator.email for person in people),
        "has_checks": any(person.checks for person in people),
        "has_set_aside": any(person.set_aside for person in people),
        "crowd_link": crowd_link(round) if round.rules.crowd else "",
        **_mailing(round),
    }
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
        "emailed": has_been_emailed(annotator),
        "can_return": annotator.has_left and hasattr(annotator, "kept_seat") and not annotator.exclusion,
        **_mailing(annotator.round),
    }
    return render(request, "annotation/person.html", context)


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


@admin_page
def wording(request: HttpRequest, round: Round) -> HttpResponse:
    stored = {"instruction": round.instruction, "categories": "\n".join(map(_category_line, round.categories))}
    version = hashlib.sha256(repr(stored).encode()).hexdigest()
    if request.method != "POST":
        return render(request, "annotation/wording.html", {"round": round, "version": version, **stored})
    typed = {field: request.POST.get(field, "").replace("\r\n", "\n") for field in stored}
    try:
        if typed != stored and request.POST.get("version", version) != version:
            raise Conflict("The wording has been changed since you opened this page. Save again to replace it.")
        categories = [_read_category(line, round) for line in typed["categories"].splitlines() if line.strip()]
        edit_wording(round, parse(Wording, {**typed, "categories": categories}), actor=user_of(request).username)
    except Refused as error:
        messages.error(request, str(error))
        context = {"round": round, "version": version, "refused": True, **typed}
        return render(request, "annotation/wording.html", context, status=error.status)
    messages.success(request, "Saved.")
    return redirect("wording", round.name)


def _category_line(category: dict[str, str]) -> str:
    name = category_label(category["name"])
    if ":" in name:
        name = f'"{name}"'
    return " ".join(f"{name}: {category['hint']}".split()).removesuffix(":")


def _read_category(line: str, round: Round) -> dict[str, str]:
    """`Name: hint`. A name with a colon is one that the round has, or stands in quotation marks."""
    line = line.strip()
    for category in round.categories:
        if line == _category_line(category):
            return category
    with_colons = sorted((name for name in round.category_names if ":" in name), key=len, reverse=True)
    name = "|".join([r'"[^"]*:[^"]*"', *map(re.escape, with_colons), "[^:]*"])
    parts = re.fullmatch(rf"({name})\s*(?::(.*))?", line)
    assert parts
    return {"name": parts[1].strip('"') if ":" in parts[1] else parts[1], "hint": (parts[2] or "").strip()}


def _link(annotator: Annotator) -> str:
    return "" if annotator.revoked or annotator.round.simulated else personal_link(annotator)
