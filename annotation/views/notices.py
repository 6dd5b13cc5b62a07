from django.conf import settings
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.middleware.csrf import get_token
from django.shortcuts import render
from django.template.loader import render_to_string

from annotation.protocol.forms.form import JUDGEMENT_FIELDS, REPLY_PREFIX


def wants_fragment(request: HttpRequest) -> bool:
    """The task page's script asks for the inside of the page alone."""
    return "HTTP_X_FRAGMENT" in request.META


def notice(request: HttpRequest, title: str, text: str, status: int) -> HttpResponse:
    """A failure, told without touching the database. An answer that was being sent is kept for another try."""
    if wants_fragment(request) or request.path.startswith("/api/"):
        return JsonResponse({"detail": f"{title}. {text}"}, status=status)
    context: dict[str, object] = {
        "title": title,
        "text": text,
        "staff": settings.SESSION_COOKIE_NAME in request.COOKIES,
    }
    if request.method == "POST" and request.path.startswith("/judge/") and status in (403, 500, 503):
        kept = (*JUDGEMENT_FIELDS, "revision", "annotator", "practice")
        unsent = {
            field: value for field, value in request.POST.items() if field in kept or field.startswith(REPLY_PREFIX)
        }
        if given := unsent.get("verdict") or unsent.get("choice"):
            context |= {"unsent": unsent, "given": given, "csrf_token": get_token(request)}
    return HttpResponse(render_to_string("annotation/notice.html", context), status=status)


def signed_out(request: HttpRequest) -> HttpResponse:
    """For a staff form whose session has ended. It has passed the CSRF check, so it is safe to offer again."""
    typed = []
    for field, values in request.POST.lists():
        if "password" not in field and field != "csrfmiddlewaretoken":
            typed += [(field, value) for value in values]
    return render(
        request,
        "annotation/signed_out.html",
        {"typed": typed, "had_password": "new_password1" in request.POST},
        status=403,
    )
