from django.contrib import auth, messages
from django.contrib.auth import views as auth_views
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse_lazy

from annotation.access import staff_page, user_of
from annotation.accounts import demo_admin, replace_token
from annotation.links import TOKEN, secret_of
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
    user = user_of(request)
    if request.method == "POST":
        replace_token(user)
        messages.success(request, "Your old token no longer works.")
        return redirect("account")
    return render(request, "annotation/account.html", {"token": secret_of(user, TOKEN)})
