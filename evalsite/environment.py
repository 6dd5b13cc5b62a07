"""Reading the site's variables. A message never repeats a value, which may hold a password."""

import os
from collections.abc import Collection
from typing import Any
from urllib.parse import urlsplit

from django.core.exceptions import ImproperlyConfigured
from environ import Env


def text(name: str) -> str:
    return os.environ.get(name, "")


def positive_number(name: str, default: float) -> float:
    try:
        number = float(text(name) or default)
    except ValueError:
        number = 0
    if not 0 < number < 1e6:
        raise ImproperlyConfigured(f"{name} must be a number above 0.")
    return number


def url(name: str, schemes: Collection[str], example: str) -> str:
    """Empty if it is not set."""
    value = text(name)
    if value and not _is_sound(value, schemes):
        raise ImproperlyConfigured(
            f"{name} must be like {example}. In a password, write / as %2F, ? as %3F, # as %23, [ as %5B and ] as %5D."
        )
    return value


def email_settings(address: str) -> dict[str, Any]:
    scheme, _, rest = address.partition(":")
    if scheme == "smtps":  # TLS from the first byte, where django-environ would take it for STARTTLS
        scheme = "smtp+ssl"
    found = Env.email_url_config(f"{scheme}:{rest}")
    found["EMAIL_PORT"] = found["EMAIL_PORT"] or {"smtp+ssl": 465, "smtp+tls": 587}.get(scheme, 25)
    return found


def _is_sound(value: str, schemes: Collection[str]) -> bool:
    try:
        parts = urlsplit(value)
        if "," not in parts.netloc:  # PostgreSQL takes a list of hosts
            parts.port  # noqa: B018 - it is checked when it is read
    except ValueError:
        return False
    # An unescaped character in the password ends the host's part early.
    is_cut_short = ":" in parts.netloc and "@" not in parts.netloc and "@" in parts.path + parts.query + parts.fragment
    return parts.scheme in schemes and not is_cut_short
