"""Tokens, roles and errors of the API."""

import logging
from typing import Any

from django.db import InterfaceError, OperationalError
from rest_framework import exceptions, permissions, views
from rest_framework.authentication import BaseAuthentication
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.request import Request
from rest_framework.response import Response

from annotation.answers.queue import find_annotator
from annotation.answers.submitting import AnswerChanged
from annotation.errors import STORAGE_FAILED, Invalid, Refused
from annotation.links import TOKEN, find_holder
from annotation.models import User

logger = logging.getLogger(__name__)


class BearerToken(BaseAuthentication):
    def holder_of(self, token: str) -> Any:
        raise NotImplementedError

    def authenticate(self, request: Request) -> tuple[Any, None]:
        scheme, _, token = request.META.get("HTTP_AUTHORIZATION", "").partition(" ")
        holder = self.holder_of(token.strip()) if scheme.lower() == "bearer" else None
        if holder is None:
            raise exceptions.AuthenticationFailed("Send a valid token for this address: Authorization: Bearer TOKEN.")
        return holder, None

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class AnnotatorToken(BearerToken):
    def holder_of(self, token: str) -> Any:
        return find_annotator(TOKEN, token)


class StaffToken(BearerToken):
    def holder_of(self, token: str) -> Any:
        return find_holder(User.objects.filter(is_active=True), TOKEN, token)


class AdminsOnly(permissions.BasePermission):
    message = "This is for admins."

    def has_permission(self, request: Request, view: Any) -> bool:
        return isinstance(request.user, User) and request.user.is_admin


class AdminWrites(AdminsOnly):
    def has_permission(self, request: Request, view: Any) -> bool:
        return request.method in permissions.SAFE_METHODS or super().has_permission(request, view)


class AlwaysJson(BaseContentNegotiation):
    """Whatever the headers say, so that a bare `curl -d` works."""

    def select_parser(self, request: Request, parsers: Any) -> Any:
        return parsers[0]

    def select_renderer(self, request: Request, renderers: Any, format_suffix: str | None = None) -> Any:
        return renderers[0], renderers[0].media_type


def handle_exception(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, Refused):
        body: dict[str, Any] = {"detail": str(error)}
        if isinstance(error, Invalid):
            body["fields"] = error.faults
        if isinstance(error, AnswerChanged):
            body["revision"] = error.revision
        return Response(body, error.status)
    if isinstance(error, OperationalError | InterfaceError):
        logger.error("The database cannot be used: %s", error)
        return Response({"detail": STORAGE_FAILED}, 503, headers={"Retry-After": "5"})
    return views.exception_handler(error, context)
