"""Sending a form twice does what sending it once did.

Each drawing of a form has a `once` field of its own. A second copy waits for the first, and leads where that led.
"""

from collections.abc import Callable
from datetime import timedelta

from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils import timezone
from django.utils.crypto import salted_hmac

from annotation.lib.locks import exclusive, writing
from annotation.lib.redaction import SECRET_PATH
from annotation.models import Submission

KEPT = timedelta(days=1)


class OnceMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        is_staffs_form = request.method == "POST" and not request.path.startswith(("/api/", "/judge/"))
        if not (is_staffs_form and request.user.is_authenticated and request.POST.get("once")):
            return self.get_response(request)
        digest = _digest(request)
        with exclusive(f"form/{digest[:3]}"):  # few enough that the locks' files do not pile up
            if earlier := Submission.objects.filter(digest=digest).first():
                return _repeat(request, earlier)
            response = self.get_response(request)
            if isinstance(response, HttpResponseRedirect):  # a refusal draws the form again, and has done nothing
                _remember(request, digest, response.url)
            return response


def _digest(request: HttpRequest) -> str:
    fields = sorted(item for item in request.POST.lists() if item[0] != "csrfmiddlewaretoken")
    files = [(file.name, file.size) for _, uploads in request.FILES.lists() for file in uploads]
    return salted_hmac("form", repr((request.user.pk, request.path, fields, files)), algorithm="sha256").hexdigest()


def _remember(request: HttpRequest, digest: str, location: str) -> None:
    storage = messages.get_messages(request)
    said = [(message.level, _without_link(message.message)) for message in storage]
    storage.used = False  # type: ignore[union-attr]
    with writing():
        Submission.objects.filter(sent_at__lt=timezone.now() - KEPT).delete()
        Submission.objects.create(digest=digest, location=location, messages=said)


def _without_link(text: str) -> str:
    """The database holds no secrets."""
    if not SECRET_PATH.search(text):
        return text
    return "Its reply had a link, which is not kept here. Copy it from the page, or ask for a new one."


def _repeat(request: HttpRequest, earlier: Submission) -> HttpResponse:
    list(messages.get_messages(request))  # the first copy's, if its reply arrived after all
    for level, text in earlier.messages:
        messages.add_message(request, level, f"Sent twice, and done once. {text}")
    return HttpResponseRedirect(earlier.location)
