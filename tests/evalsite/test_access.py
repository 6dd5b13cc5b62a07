import logging
import re

import pytest
from django.core import serializers
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from annotation.accounts import add_user, demo_admin_link, disable_user, password_link
from annotation.links import LINK, TOKEN, secret_of
from annotation.models import Round, User
from annotation.rounds.opening import open_round
from evalsite.logs import WithoutSecrets
from evalsite.urls import urlpatterns
from tests.support.rounds import (
    SMALL_STUDY,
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
    r"judge/|api/.*/(next|answers|consent)/": {"annotator"},
    r"accounts/|new/|.*/(panel/|links|instruction/|copy/|actions/|invitations/)": ADMIN,
    r"$|account/|(api/v1/)?rounds/": STAFF,
}
POSTED = r".*(actions/|consent/|sign-out/)|api/.*/answers/"


def addresses(round, key):
    values = {
        "name": round.name,
        "key": key,
        "number": 1,
        "pk": round.directions.earliest("pk").pk,
        "action": "retry",
        "filename": "answers.csv",
    }
    return [
        re.sub(r"<(?:\w+:)?(\w+)>", lambda part: str(values.get(part[1], "x")), str(url.pattern)) for url in urlpatterns
    ]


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
            send = client.post if re.match(POSTED, address) else client.get
            response = send(f"/{address}", content_type="application/json")
            turned_away = response.status_code in (401, 403) or "/sign-in/?next" in response.get("Location", "")
            assert (turned_away, response.status_code < 500) == (role not in allowed, True), (address, role)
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
            judging, api = address.startswith("judge/") or address.endswith("next/"), address.startswith("api/")
            client = (
                (api_of if api else browser_of)(person(round))
                if judging
                else (staff_api if api else signed_in)("admin")
            )
            with CaptureQueriesContext(connection) as queries:
                client.get(f"/{address}").getvalue()
            counts.append(len(queries))
        return counts

    assert query_counts(directions=4) == query_counts(directions=12)


def test_a_password_link_works_once_and_sign_in_is_throttled_until_a_new_one():
    link = password_link(add_user("ada", "admin"))
    browser = Client()
    form = browser.get(link, follow=True).redirect_chain[-1][0]
    assert (
        "Rounds"
        in browser.post(form, dict.fromkeys(("new_password1", "new_password2"), "long and rare"), follow=True).text
    )
    assert "has been used" in Client().get(link, follow=True).text

    def sign_in(password):
        return Client().post("/sign-in/", {"username": "ada", "password": password}).status_code

    assert [sign_in("long and rare"), *(sign_in("guess") for _ in range(8)), sign_in("long and rare")] == [
        302,
        *[200] * 7,
        429,
        429,
    ]
    add_user("ada", "admin")
    assert sign_in("long and rare") == 302
    disable_user("ada")
    assert (sign_in("long and rare"), browser.get("/").status_code) == (200, 302)


def test_the_demos_link_signs_in_for_a_day(monkeypatch):
    link = demo_admin_link()
    assert Client().get(link, follow=True).status_code == 200
    assert Client().get(link[:-3] + "/").status_code == 404
    monkeypatch.setattr("time.time", lambda: 2e10)
    assert Client().get(link).status_code == 404


def test_secrets_are_not_in_the_database_or_the_log(admin):
    annotator, user = person(opened_round()), User.objects.get()
    stored = serializers.serialize("json", [annotator, annotator.round, user])
    secrets = [secret_of(holder, purpose) for holder in (annotator, annotator.round, user) for purpose in (LINK, TOKEN)]
    assert len(set(secrets)) == 6
    assert not any(secret[16:] in stored for secret in secrets)
    record = logging.makeLogRecord({"msg": "Internal Server Error: %s", "args": (f"/join/{secrets[0]}/",)})
    assert WithoutSecrets().format(record) == "Internal Server Error: /join/…"
    assert "default-src 'none'" in admin.get("/")["Content-Security-Policy"]
    assert "unsafe" not in admin.get("/")["Content-Security-Policy"]


@pytest.mark.parametrize(
    "entry",
    [
        'checkpoint = "{outside}"',
        'checkpoint = "../outside"',
        'checkpoint = "hf://lab/model"',
        'checkpoint = "mine"\ncorpus = "{outside}/corpus.txt"',
        'checkpoint = "mine"\nvectors = {{ own = "../outside/v.npy" }}',
    ],
)
def test_pages_and_the_api_reach_only_the_configured_folders(admin, settings, tmp_path, entry):
    from generation.inputs.checkpoints import STARTER

    settings.MODELS_FOLDER = tmp_path / "models"
    settings.MODELS_FOLDER.mkdir()
    for link in (tmp_path / "outside", tmp_path / "models/mine"):
        link.symlink_to(STARTER / "captions")
    methods = '["own"]' if "vectors" in entry else '["pca"]'
    study = f'name = "s"\nmethods = {methods}\n[[models]]\nname = "m"\n{entry.format(outside=tmp_path / "outside")}'
    api = staff_api("admin")
    for response in (
        admin.post("/new/start/", {"study": study, "start": ""}),
        api.post("/api/v1/rounds/", {"study": study}, content_type="application/json"),
    ):
        assert (response.status_code, "is not among this site" in response.text) == (400, True)
    assert not Round.objects.exists()
    allowed = 'name = "s"\n[[models]]\nname = "m"\ncheckpoint = "mine"'
    assert (
        api.post("/api/v1/rounds/", {"study": allowed}, content_type="application/json").json()["state"] == "generating"
    )


def test_an_uploaded_study_file_is_previewed_before_anything_starts(admin):
    study = 'name = "s"\r\n[[models]]\r\nname = "m"\r\ncheckpoint = "starter:captions"\r\n'
    page = admin.post("/new/", {"study_file": SimpleUploadedFile("s.toml", study.encode("utf-8-sig"))}).text
    assert "Each of 12 annotators gets <strong>25 tasks" in page
    assert not Round.objects.exists()


def test_a_copy_starts_from_the_rounds_study(admin):
    generated_round()
    page = admin.get("/rounds/small/copy/").text
    assert "Preview of small-copy" in page
    assert f"corpus_sentences = {SMALL_STUDY['corpus_sentences']}" in page


def test_a_body_past_the_limit_is_refused_unread():
    round = opened_round()
    answer_all(round)
    response = api_of(person(round)).post(
        "/api/v1/rounds/trial/answers/", "x" * 4_000_001, content_type="application/json"
    )
    assert (response.status_code, response.json()) == (413, {"detail": "That is too large. The limit is 4 MB."})


def test_the_schema_is_valid_and_the_migrations_are_complete(tmp_path):
    from drf_spectacular.management.commands.spectacular import Command

    call_command(Command(), "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yml")
    assert (
        len(Client().get("/api/v1/schema/").json()["paths"])
        == sum("api/" in str(url.pattern) for url in urlpatterns) - 1
    )
    replies = Client().get("/api/v1/schema/").json()["paths"]["/api/v1/rounds/{name}/answers/"]["post"]["responses"]
    assert {"200", "400", "401", "409", "503"} <= replies.keys()
    call_command("makemigrations", "--check", "--dry-run")
