"""Admins and researchers."""

from datetime import timedelta

from axes.utils import reset as forget_failed_sign_ins
from django.contrib.auth.tokens import default_token_generator
from django.core import signing
from django.core.exceptions import ValidationError
from django.urls import reverse
from django.utils.http import urlsafe_base64_encode

from annotation.errors import Refused
from annotation.links import site_url
from annotation.models import User

DEMO_ADMIN = "demo-admin"
DEMO_LINK_LIFE = timedelta(days=1)
_demo_signer = signing.TimestampSigner(salt="demo", sep="~")


def add_user(name: str, role: str) -> User:
    """An existing user keeps their password, and takes the role."""
    user = User.objects.filter(username=name).first() or User(username=name)
    if not user.pk:
        user.set_unusable_password()
    user.role, user.is_active = role, True
    try:
        user.full_clean()
    except ValidationError as error:
        raise Refused(f"{name!r} cannot be a user's name. {error.messages[0]}") from None
    user.save()
    forget_failed_sign_ins(username=name)
    return user


def disable_user(name: str) -> None:
    user = User.objects.filter(username=name).first()
    if user is None:
        raise Refused(f"There is no user named {name!r}.")
    user.is_active = False
    user.set_unusable_password()
    replace_token(user)


def replace_token(user: User) -> None:
    user.secret_version += 1
    user.save()


def password_link(user: User) -> str:
    """It lasts three days, and works until a password has been set."""
    arguments = [urlsafe_base64_encode(str(user.pk).encode()), default_token_generator.make_token(user)]
    return site_url() + reverse("set-password", args=arguments)


def demo_admin_link() -> str:
    """Signs in without a password, for a day."""
    user = add_user(DEMO_ADMIN, User.Role.ADMIN)
    return site_url() + reverse("enter", args=[_demo_signer.sign(f"{user.key}.{user.secret_version}")])


def demo_admin(secret: str) -> User | None:
    try:
        key, version = _demo_signer.unsign(secret, DEMO_LINK_LIFE).split(".")
    except signing.BadSignature:
        return None
    return User.objects.filter(key=key, secret_version=int(version), is_active=True).first()
