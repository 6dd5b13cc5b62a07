"""Links and tokens. Each is derived from the site's secret and a counter, so the database holds none of them."""

from typing import TypeVar
from urllib.parse import urlsplit

from django.conf import settings
from django.db.models import QuerySet
from django.urls import reverse
from django.utils.crypto import constant_time_compare, salted_hmac

from annotation.models import Annotator, Round, User

Holder = TypeVar("Holder", Annotator, Round, User)
LINK = "link"
TOKEN = "token"


def secret_of(holder: Annotator | Round | User, purpose: str) -> str:
    signed = f"{holder.key}/{holder.secret_version}"
    signature = salted_hmac(f"{holder._meta.object_name}.{purpose}", signed, algorithm="sha256").hexdigest()[:32]
    return holder.key + signature


def key_in(secret: str) -> str:
    return secret[:16] if secret.isascii() and secret.isalnum() else ""


def is_secret_of(holder: Annotator | Round | User, purpose: str, secret: str) -> bool:
    return constant_time_compare(secret_of(holder, purpose), secret)


def find_holder(candidates: QuerySet[Holder], purpose: str, secret: str) -> Holder | None:
    holder = next(iter(candidates.filter(key=key_in(secret))), None)
    return holder if holder and is_secret_of(holder, purpose, secret) else None


def site_url() -> str:
    """The public URL, or else the address at which `serve` last listened."""
    served = settings.HOME / "served-at"
    return settings.PUBLIC_URL or (served.read_text() if served.exists() else "http://127.0.0.1:8000")


def links_are_local() -> bool:
    """Whether links open only on the computer that runs the site."""
    return urlsplit(site_url()).hostname in ("127.0.0.1", "localhost", "::1")


def personal_link(annotator: Annotator) -> str:
    return site_url() + reverse("join", args=[secret_of(annotator, LINK)])


def crowd_link(round: Round) -> str:
    return site_url() + reverse("join-crowd", args=[secret_of(round, LINK)])


def invited(round: Round) -> QuerySet[Annotator]:
    seated = round.annotators.filter(revoked=False, seat__isnull=False, round__opened_at__isnull=False)
    return seated.order_by("number")


def invitations(round: Round) -> list[dict[str, str]]:
    """The link and API token of everyone who holds a seat, after a crowd round's open link."""
    open_link = [{"annotator": "open link", "link": crowd_link(round), "token": ""}] if round.rules.crowd else []
    return open_link + [
        {"annotator": annotator.name, "link": personal_link(annotator), "token": secret_of(annotator, TOKEN)}
        for annotator in invited(round)
    ]
