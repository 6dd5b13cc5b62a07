"""How an annotator gets in. A link only sets a cookie, so a mail scanner that follows it uses nothing up."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import get_token
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_safe

from annotation.answers.queue import find_annotator
from annotation.links import LINK, find_holder, secret_of
from annotation.models import Annotator, Round
from annotation.panel.crowd import claim_seat
from annotation.views.notices import notice

COOKIE = "annotator"
COOKIE_SECONDS = 90 * 24 * 3600
PARTICIPANT_PARAMETERS = ("PROLIFIC_PID", "participant")


@require_safe
def join(request: HttpRequest, secret: str) -> HttpResponse:
    annotator = find_annotator(LINK, secret)
    return _admit(request, annotator) if annotator else _dead_link(request)


@require_safe
def join_crowd(request: HttpRequest, secret: str) -> HttpResponse:
    round = find_holder(Round.objects.filter(simulated=False), LINK, secret)
    if round is None or not round.rules.crowd:
        return _dead_link(request)
    if request.method == "HEAD":  # a link checker, which must not take a seat
        return HttpResponse()
    participant = next(filter(None, map(request.GET.get, PARTICIPANT_PARAMETERS)), "")
    person = claim_seat(round, participant.strip())
    return _dead_link(request) if person.revoked else _admit(request, person)


def annotator_page(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    @wraps(view)
    def guarded(request: HttpRequest, name: str, **arguments: Any) -> HttpResponse:
        annotator = find_annotator(LINK, request.COOKIES.get(COOKIE, ""))
        if annotator is None or annotator.round.name != name:
            text = "Open your personal link again. If it no longer works, ask the organiser for a new one."
            return notice(request, "This browser is not signed in", text, 403)
        if request.POST.get("annotator", annotator.key) != annotator.key:
            return notice(request, "Someone else's link has been opened here", "Open your own link again.", 403)
        return view(request, annotator, **arguments)

    return guarded


def _admit(request: HttpRequest, annotator: Annotator) -> HttpResponse:
    name = annotator.round.name
    new = not annotator.answers.exists() and not annotator.round.rules.consent
    response = redirect("instruction" if new else "judge", name)
    get_token(request)  # a form left open in another tab needs this cookie too
    path = reverse("judge", args=[name])  # the round's own, so that one browser can serve several rounds
    response.set_cookie(
        COOKIE,
        secret_of(annotator, LINK),
        max_age=COOKIE_SECONDS,
        path=path,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
    return response


def _dead_link(request: HttpRequest) -> HttpResponse:
    text = "It may have been cut short when it was copied, or replaced by a newer one. Ask the organiser for your link."
    return notice(request, "This link does not work", text, 404)
