import logging
from collections.abc import Callable

from django.conf import settings
from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse

from annotation.errors import STORAGE_FAILED, Refused
from annotation.lib.redaction import SECRET_PATH
from annotation.views.notices import notice
from evalsite.limits import body_limit

logger = logging.getLogger(__name__)


class SiteMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self._refuse_large_body(request) or self.get_response(request)
        response["Cache-Control"] = "no-store"
        if SECRET_PATH.match(request.path):
            # The path is never passed on. Under no-referrer, a form here would be sent without its origin, and refused.
            response["Referrer-Policy"] = "strict-origin"
        return response

    def _refuse_large_body(self, request: HttpRequest) -> HttpResponse | None:
        """Before the body is read, since Django spools an upload of any size to disk for its CSRF check."""
        usual = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
        length = request.META.get("CONTENT_LENGTH") or "0"
        if not length.isdecimal() or int(length) <= usual:
            return None
        limit = body_limit(request.path) if request.user.is_authenticated else usual
        if int(length) <= limit:
            return None
        return notice(request, "That is too large", f"The limit is {limit // 10**6} MB.", 413)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, Refused):
            return notice(request, "That cannot be done", str(error), error.status)
        if isinstance(error, OperationalError | InterfaceError):
            logger.error("The database cannot be used: %s", error)
            return notice(request, "Please try again", STORAGE_FAILED, 503)
        return None
