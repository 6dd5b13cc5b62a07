"""Error pages."""

from typing import Any

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse

from annotation.views.notices import notice


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        return notice(request, "This site does not know this address", "Its admin must set LATENTJURY_PUBLIC_URL.", 400)
    return notice(request, "The request cannot be read", "It is malformed, or has too many fields.", 400)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return notice(request, "Not allowed", str(exception), 403)


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return notice(request, "There is no such page", "Check the address, or open your link again.", 404)


def server_error(request: HttpRequest) -> HttpResponse:
    return notice(
        request, "Something went wrong on the site", "Try again. If it happens again, tell the organiser.", 500
    )


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    if reason.startswith("Origin checking failed"):
        text = "If you opened it at this address yourself, its admin must set LATENTJURY_PUBLIC_URL to that address."
        return notice(request, "This site does not know the address that the form came from", text, 403)
    return notice(request, "This page has expired", "Open your link again in another tab, then try once more.", 403)


def locked_out(request: HttpRequest, *_: Any, **__: Any) -> HttpResponse:
    return notice(request, "Too many wrong passwords", "Wait 15 minutes, or ask an admin for a new password link.", 429)
