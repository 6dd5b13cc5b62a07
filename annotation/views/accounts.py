from django.contrib import auth, messages
from django.contrib.auth import views as auth_views
from django.contrib.auth.forms import PasswordChangeForm, SetPasswordForm
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect, render
from django.urls import reverse_lazy

from annotation.accounts import add_user, change_role, demo_admin, disable_user, password_link, replace_token
from annotation.errors import Conflict, Refused
from annotation.links import TOKEN, secret_of
from annotation.models import User
from annotation.views.access import admin_page, staff_page, user_of
from annotation.views.notices import notice

PASSWORD_BACKEND = "django.contrib.auth.backends.ModelBackend"

sign_in = auth_views.LoginView.as_view(template_name="annotation/sign_in.html")
sign_out = auth_views.LogoutView.as_view()
set_password = auth_views.PasswordResetConfirmView.as_view(
    template_name="annotation/set_password.html",
    post_reset_login=True,
    post_reset_login_backend=PASSWORD_BACKEND,
    success_url=reverse_lazy("rounds"),
)


def enter(request: HttpRequest, secret: str) -> HttpResponse:
    user = demo_admin(secret)
    if user is None:
        return notice(request, "This link has expired", "Run the demo again for a new one.", 404)
    auth.login(request, user, PASSWORD_BACKEND)
    return redirect("rounds")


@staff_page
def account(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return _account_page(request, _password_form(user_of(request)))
    replace_token(user_of(request))
    messages.success(request, "Your old token no longer works.")
    return redirect("account")


@staff_page
def change_password(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return redirect("account")
    form = _password_form(user_of(request), request.POST)
    if not form.is_valid():
        return _account_page(request, form, 400)
    auth.update_session_auth_hash(request, form.save())
    messages.success(request, "Your password is changed, and your other sessions have ended.")
    return redirect("account")


@admin_page
def accounts(request: HttpRequest) -> HttpResponse:
    status = 200
    if request.method == "POST":
        try:
            messages.success(request, _change_account(request))
            return redirect("accounts")
        except Refused as error:
            messages.error(request, str(error))
            status = error.status
    context = {"accounts": User.objects.order_by("-is_active", "username")}
    return render(request, "annotation/accounts.html", context, status=status)


def _change_account(request: HttpRequest) -> str:
    action = request.POST.get("action")
    name = request.POST.get("name", "").strip()
    role = request.POST.get("role", "")
    known = User.objects.filter(username=name).first() if name.isprintable() else None
    if action == "add" and known:
        raise Conflict(f"{name} already has an account.")
    if action == "link" and known and not known.is_active:
        raise Conflict(f"The account of {name} has been disabled.")
    if action in ("add", "link", "enable"):
        user = add_user(name, role if action == "add" else None)
        return f"Send {user.username} this link, which sets a password once, within three days: {password_link(user)}"
    if name == user_of(request).username:  # so that the site never loses its last admin
        raise Refused("Another admin must change your role, or disable your account.")
    if action == "disable":
        disable_user(name)
        return f"{name} can no longer sign in."
    change_role(name, role)
    return f"The role of {name} is now {role}."


def _password_form(user: User, sent: QueryDict | None = None) -> SetPasswordForm:
    """The demo's admin has no old password to give."""
    form = (PasswordChangeForm if user.has_usable_password() else SetPasswordForm)(user, sent)
    form.label_suffix = ""
    for field in form.fields.values():
        field.widget.attrs.pop("autofocus", None)
    return form


def _account_page(request: HttpRequest, form: SetPasswordForm, status: int = 200) -> HttpResponse:
    context = {"token": secret_of(user_of(request), TOKEN), "form": form}
    return render(request, "annotation/account.html", context, status=status)
