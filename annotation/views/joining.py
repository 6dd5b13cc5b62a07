"""How an annotator gets in. A link only sets a cookie, so a mail scanner that follows it uses nothing up."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.middleware.csrf import get_token
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_safe

from annotation.answers.queue import find_annotator
from annotation.answers.submitting import Standing
from annotation.links import LINK, find_holder, secret_of
from annotation.models import Annotator, Round
from annotation.panel.crowd import NoSeat, claim_seat, find_participant, require_room
from annotation.views.notices import notice

LINK_COOKIE = "annotator"
GUEST = "guest"  # a cookie, and the purpose of its secret
COOKIE_SECONDS = 90 * 24 * 3600
# By the parameter that holds a participant's id.
PLATFORMS = {
    "PROLIFIC_PID": "Prolific",
    "participantId": "CloudResearch",
    "workerId": "Mechanical Turk",
    "participant": "",
}
ON_A_PLATFORM = "If you came from a crowd platform, message the researcher there, or return your submission."


@require_safe
def join(request: HttpRequest, secret: str) -> HttpResponse:
    annotator = find_annotator(LINK, secret)
    return _admit(request, annotator) if annotator else _dead_link(request)


@require_http_methods(["GET", "HEAD", "POST"])
def join_crowd(request: HttpRequest, secret: str) -> HttpResponse:
    round = find_holder(Round.objects.filter(simulated=False), LINK, secret)
    if round is None or not round.rules.crowd:
        return _dead_link(request)
    if request.method == "HEAD":  # a link checker, which must not take a seat
        return HttpResponse()
    if getattr(request.user, "is_admin", False):  # as from the platform's own preview
        return redirect("preview-journey", round.name)
    parameter = next((name for name in PLATFORMS if request.GET.get(name)), "")
    participant = request.GET.get(parameter, "").strip()
    known = find_participant(round, participant)
    if known and known.consented_at and "decline" in request.POST:
        return already_consented(request)
    try:
        if known is None and round.rules.consent and (request.method != "POST" or "decline" in request.POST):
            return _before_consent(request, round)
        person = claim_seat(round, participant, platform=PLATFORMS[parameter], consented=request.method == "POST")
    except NoSeat as refusal:
        if known is None or refusal.state == Round.State.PAUSED:
            return _without_seat(request, round, refusal.state, refusal.status)
        person = known  # their own page says why they have none
    # Before their first answer there is nothing to guard, and the reply to their consent may have been lost.
    is_guest = known is not None and known.answers.exists()
    return _dead_link(request) if person.revoked else _admit(request, person, as_guest=is_guest)


def already_consented(request: HttpRequest) -> HttpResponse:
    text = (
        "You agreed earlier, perhaps in another tab. To withdraw, stop here and tell the organiser, who can erase "
        f"all that is stored of you. {ON_A_PLATFORM}"
    )
    return notice(request, "Your consent is already recorded", text, 409)


def annotator_page(view: Callable[..., HttpResponse]) -> Callable[..., HttpResponse]:
    @wraps(view)
    def guarded(request: HttpRequest, name: str, **arguments: Any) -> HttpResponse:
        annotator = _signed_in(request)
        if annotator is None or annotator.round.name != name:
            text = f"Open your link again. If it no longer works, ask the organiser for a new one. {ON_A_PLATFORM}"
            return notice(request, "This browser is not signed in", text, 403)
        if request.POST.get("annotator", annotator.key) != annotator.key:
            return notice(request, "Someone else's link has been opened here", "Open your own link again.", 403)
        return view(request, annotator, **arguments)

    return guarded


def _signed_in(request: HttpRequest) -> Annotator | None:
    """Whoever came last. They are a guest unless this browser also has the cookie of their first arrival."""
    own = find_annotator(LINK, request.COOKIES.get(LINK_COOKIE, ""))
    guest = find_annotator(GUEST, request.COOKIES[GUEST]) if GUEST in request.COOKIES else None
    if guest is None or guest == own:
        return own
    guest.is_guest = True
    return guest


def _before_consent(request: HttpRequest, round: Round) -> HttpResponse:
    """Nothing is stored yet."""
    if "decline" in request.POST:
        return _without_seat(request, round, "declined", 200)
    require_room(round)
    return _without_seat(request, round, "consent", 200)


def _without_seat(request: HttpRequest, round: Round, state: str, status: int) -> HttpResponse:
    address = request.get_full_path()
    context = {
        "layout": "annotation/judge/base.html",
        "standing": Standing(state, None, 0, 0),
        "rules": round.rules,
        "home": address,
        "consent_address": address,
        "csrf_token": get_token(request),
    }
    return HttpResponse(render_to_string("annotation/judge/resting.html", context), status=status)


def _admit(request: HttpRequest, annotator: Annotator, *, as_guest: bool = False) -> HttpResponse:
    name = annotator.round.name
    has_to_consent = annotator.round.rules.consent and not annotator.consented_at
    is_new = hasattr(annotator, "seat") and not annotator.answers.exists()
    can_begin = not has_to_consent and annotator.round.state != Round.State.CLOSED
    response = redirect("instruction" if is_new and can_begin else "judge", name)
    get_token(request)  # a form left open in another tab needs this cookie too
    path = reverse("judge", args=[name])  # the round's own, so that one browser can serve several rounds
    response.set_cookie(
        GUEST if as_guest else LINK_COOKIE,
        secret_of(annotator, GUEST if as_guest else LINK),
        max_age=COOKIE_SECONDS,
        path=path,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
    if not as_guest and annotator.round.rules.crowd:
        response.delete_cookie(GUEST, path=path)
    return response


def _dead_link(request: HttpRequest) -> HttpResponse:
    text = "It may have been cut short when it was copied, or replaced by a newer one. Ask the organiser for your link."
    return notice(request, "This link does not work", f"{text} {ON_A_PLATFORM}", 404)
