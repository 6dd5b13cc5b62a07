"""Who may open the staff's pages. A view's `name` argument arrives as its round."""

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib.auth.views import redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest
from django.http.response import HttpResponseBase

from annotation.models import Round, User
from annotation.views.notices import notice, signed_out

View = Callable[..., HttpResponseBase]


def user_of(request: HttpRequest) -> User:
    assert isinstance(request.user, User)
    return request.user


def staff_page(view: View, admins_only: bool = False) -> View:
    @wraps(view)
    def guarded(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        if not request.user.is_authenticated:
            return signed_out(request) if request.method == "POST" else redirect_to_login(request.get_full_path())
        if admins_only and not user_of(request).is_admin:
            raise PermissionDenied("This page is for admins.")
        if "name" in arguments:
            name = arguments.pop("name")
            arguments["round"] = Round.objects.filter(name=name).first()
            if arguments["round"] is None:
                return notice(request, f"There is no round named {name}", "It may have been deleted.", 404)
        return view(request, **arguments)

    return guarded


def admin_page(view: View) -> View:
    return staff_page(view, admins_only=True)
