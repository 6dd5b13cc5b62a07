"""Admins and researchers."""

from datetime import timedelta

from axes.utils import reset as forget_failed_sign_ins
from django.contrib.auth.tokens import default_token_generator
from django.core import signing
from django.core.exceptions import ValidationError
from django.urls import reverse
from django.utils.http import urlsafe_base64_encode

from annotation.errors import Conflict, Refused
from annotation.lib.locks import writing
from annotation.links import site_url
from annotation.models import User

DEMO_ADMIN = "demo-admin"
DEMO_LINK_LIFE = timedelta(days=1)
_demo_signer = signing.TimestampSigner(salt="demo", sep="~")


def find_user(name: str) -> User:
    user = User.objects.filter(username=name).first() if name.isprintable() else None
    if user is None:
        raise Refused(f"There is no user named {name!r}.")
    return user


def add_user(name: str, role: str | None) -> User:
    """An existing user can sign in again, and keeps their password and their role."""
    with writing():
        if role is None or (name.isprintable() and User.objects.filter(username=name).exists()):
            user = find_user(name)
        else:
            user = User(username=name, role=role)
            user.set_unusable_password()
        if role and role != user.role:
            raise Conflict(f"{name} already has an account, as {user.role}. Changing a role is a step of its own.")
        user.is_active = True
        _save(user)
    forget_failed_sign_ins(username=name)
    return user


def change_role(name: str, role: str) -> None:
    user = find_user(name)
    user.role = role
    _save(user)


def disable_user(name: str) -> None:
    user = find_user(name)
    user.is_active = False
    user.set_unusable_password()
    user.secret_version += 1
    user.save(update_fields=["is_active", "password", "secret_version"])


def replace_token(user: User) -> None:
    user.secret_version += 1
    user.save(update_fields=["secret_version"])


def _save(user: User) -> None:
    try:
        user.full_clean()
    except ValidationError as error:
        raise Refused(f"{user.username!r:.160} cannot have that name and role. {error.messages[0]}") from None
    user.save()


def password_link(user: User) -> str:
    """It lasts three days, and works until a password has been set."""
    arguments = [urlsafe_base64_encode(str(user.pk).encode()), default_token_generator.make_token(user)]
    return site_url() + reverse("set-password", args=arguments)


def demo_admin_link() -> str:
    """Signs in without a password, for a day."""
    is_known = User.objects.filter(username=DEMO_ADMIN).exists()
    user = add_user(DEMO_ADMIN, None if is_known else User.Role.ADMIN)
    return site_url() + reverse("enter", args=[_demo_signer.sign(f"{user.key}.{user.secret_version}")])


def demo_admin(secret: str) -> User | None:
    try:
        key, version = _demo_signer.unsign(secret, DEMO_LINK_LIFE).split(".")
    except signing.BadSignature:
        return None
    return User.objects.filter(key=key, secret_version=int(version), is_active=True).first()
