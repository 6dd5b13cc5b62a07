import logging
import re

import pytest
from django.core import serializers
from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from annotation.accounts import add_user, demo_admin_link, password_link
from annotation.links import LINK, TOKEN, crowd_link, personal_link, secret_of, site_url
from annotation.models import Round, User
from annotation.rounds.opening import open_round
from evalsite.logs import WithoutSecrets
from evalsite.urls import urlpatterns
from tests.support.rounds import (
    YES,
    answer_all,
    answer_next,
    api_of,
    browser_of,
    generated_round,
    opened_round,
    person,
    signed_in,
    staff_api,
)
from tests.support.tasks import task_lines

pytestmark = pytest.mark.django_db
EVERYONE = {"stranger", "annotator", "researcher", "admin"}
STAFF, ADMIN = {"researcher", "admin"}, {"admin"}
# The first pattern that matches an address says who may open it.
WHO_MAY = {
    r"healthz|sign-|join/|crowd/|enter/|password/|api/v1/schema/": EVERYONE,
    r"judge/|api/.*/(next|answers|consent|form)/": {"annotator"},
    r"accounts/|new/|.*/(panel/|preview/|links|instruction/|copy/|actions/|invitations/)": ADMIN,
    r"$|account/|(api/v1/)?rounds/": STAFF,
}
POSTED = r".*(actions/|consent/|present/|sign-out/)|api/.*/answers/"


def addresses(round, key):
    """Every address of the site, filled in so that it leads somewhere."""
    values = {
        "name": round.name,
        "key": key,
        "number": 1,
        "pk": round.directions.earliest("pk").pk,
        "action": "retry",
        "filename": "answers.csv",
    }
    with_secrets = {
        "join/": lambda: personal_link(person(round)),
        "crowd/": lambda: (
            crowd_link(opened_round(name=f"{round.name}-crowd", crowd={"completion_code": "C"})) + "?participant=p"
        ),
        "enter/": demo_admin_link,
        "password/": lambda: password_link(add_user("ada", "researcher")),
    }
    for pattern in (str(url.pattern) for url in urlpatterns):
        if make_link := with_secrets.get(pattern.partition("<")[0]):
            yield make_link().removeprefix(site_url() + "/")
        else:
            yield re.sub(r"<(?:\w+:)?(\w+)>", lambda part: str(values[part[1]]), pattern)


def test_every_address_opens_for_its_roles_and_no_others():
    round = generated_round()
    open_round(round, actor="test")
    annotator = person(round)
    key = answer_next(annotator)
    for address in addresses(round, key):
        allowed = next(roles for pattern, roles in WHO_MAY.items() if re.match(pattern, address))
        staff, own = (staff_api, api_of) if address.startswith("api/") else (signed_in, browser_of)
        clients = {"stranger": Client(), "annotator": own(annotator), **{role: staff(role) for role in STAFF}}
        for role, client in clients.items():
            if re.match(POSTED, address):
                response = client.post(f"/{address}", {"task": key, "verdict": "no"}, content_type="application/json")
            else:
                response = client.get(f"/{address}")
            turned_away = response.status_code in (401, 403) or "/sign-in/?next" in response.get("Location", "")
            opened = response.status_code < 400 and not turned_away
            assert (opened, turned_away) == (role in allowed, role not in allowed), (address, role)


def test_a_researchers_token_cannot_create_a_round():
    assert staff_api("researcher").post("/api/v1/rounds/", {}, content_type="application/json").status_code == 403


def test_no_pages_query_count_grows_with_the_round():
    def query_counts(**shape):
        round = opened_round(task_lines(**shape), name=f"of-{shape['directions']}", annotators=shape["directions"] + 3)
        key = answer_next(person(round), YES)
        for other in round.annotators.filter(number__gt=1).select_related("round"):
            while answer_next(other, YES):
                pass
        counts = []
        for address in (address for address in addresses(round, key) if not re.match(POSTED, address)):
            judging, api = (
                address.startswith("judge/") or address.endswith(("next/", "form/")),
                address.startswith("api/"),
            )
            client = (
                (api_of if api else browser_of)(person(round))
                if judging
                else (staff_api if api else signed_in)("admin")
            )
            with CaptureQueriesContext(connection) as queries:
                client.get(f"/{address}").getvalue()
            counts.append(len(queries))
        Round.objects.update(opened_at=None)  # or the next panel would look for measured times in it
        return counts

    assert query_counts(directions=6) == query_counts(directions=12)


def test_the_demos_link_signs_in_for_a_day(monkeypatch):
    link = demo_admin_link()
    assert Client().get(link, follow=True).status_code == 200
    assert Client().get(link[:-3] + "/").status_code == 404
    monkeypatch.setattr("time.time", lambda: 2e10)
    assert Client().get(link).status_code == 404


def test_no_link_or_token_is_in_the_database(admin):
    annotator, user = person(opened_round()), User.objects.get()
    stored = serializers.serialize("json", [annotator, annotator.round, user])
    secrets = [secret_of(holder, purpose) for holder in (annotator, annotator.round, user) for purpose in (LINK, TOKEN)]
    assert len(set(secrets)) == 6
    assert not any(secret[16:] in stored for secret in secrets)


def test_the_log_leaves_out_a_links_secret():
    record = logging.makeLogRecord({"msg": "Internal Server Error: %s", "args": ("/join/0123abc/",)})
    assert WithoutSecrets().format(record) == "Internal Server Error: /join/…"


def test_pages_allow_no_inline_or_outside_content(admin):
    policy = admin.get("/")["Content-Security-Policy"]
    assert ("default-src 'none'" in policy, "unsafe" in policy) == (True, False)


def test_a_body_past_the_limit_is_refused_unread():
    round = opened_round()
    answer_all(round)
    response = api_of(person(round)).post(
        "/api/v1/rounds/trial/answers/", "x" * 4_000_001, content_type="application/json"
    )
    assert (response.status_code, response.json()) == (413, {"detail": "That is too large. The limit is 4 MB."})


def test_the_migrations_are_complete():
    call_command("makemigrations", "--check", "--dry-run")
