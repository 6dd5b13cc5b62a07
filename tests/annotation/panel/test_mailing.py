"""Against a real SMTP server on loopback, which demands TLS and a login."""

import ssl
import subprocess
from email import message_from_bytes

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from django.test import Client

from annotation.errors import Conflict, PartlyDone
from annotation.panel import people
from annotation.panel.mailing import email_links, has_been_emailed
from annotation.rounds.lifecycle import move_round
from evalsite.environment import email_settings
from tests.support.rounds import opened_round, person, words_of
from tests.support.servers import free_port, program

pytestmark = [pytest.mark.django_db, pytest.mark.filterwarnings("ignore:.*(login_data|Requiring AUTH)")]
BY = {"actor": "test"}


class Mailbox:
    def __init__(self):
        self.received = []

    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("gone"):
            return "550 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.received.append(
            (*envelope.rcpt_tos, message_from_bytes(envelope.content).get_payload(decode=True).decode())
        )
        return "250 OK"

    @property
    def addresses(self):
        return [address for address, _ in self.received]


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificate")
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key.pem -out certificate.pem"
    subprocess.run([program("openssl"), *request.split()], cwd=folder, check=True, capture_output=True)
    return folder / "certificate.pem"


@pytest.fixture
def mailbox(request, certificate, settings, monkeypatch):
    scheme = getattr(request, "param", "smtp+tls")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(certificate, certificate.with_name("key.pem"))
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    options = {"tls_context": tls, "require_starttls": True}
    if scheme == "smtps":
        options = {"ssl_context": tls, "auth_require_tls": False}
    server = Controller(
        Mailbox(),
        hostname="127.0.0.1",
        port=free_port(),
        auth_required=True,
        authenticator=lambda *given: AuthResult(success=tuple(given[-1]) == (b"jury", b"p/w"), handled=False),
        **options,
    )
    server.start()
    for name, value in email_settings(f"{scheme}://jury:p%2Fw@localhost:{server.port}").items():
        setattr(settings, name, value)
    settings.EMAIL_IS_CONFIGURED = True
    settings.PUBLIC_URL = "https://jury.example.org"
    yield server.handler
    server.stop()


@pytest.fixture
def round():
    round = opened_round()
    people.name_panel(round, "Ada, ada@example.org\nGus, gone@example.org\nCy, cy@example.org\nDi")
    return round


@pytest.mark.parametrize("mailbox", ["smtp+tls", "smtps"], indirect=True)
def test_a_refused_address_stops_nobody_elses_link(round, mailbox):
    outcome = email_links(round, None, **BY)
    assert outcome == "Emailed 2 links. The mail server refused 1 address: gone@example.org. 2 people have no address."
    assert isinstance(outcome, PartlyDone)
    assert mailbox.addresses == ["ada@example.org", "cy@example.org"]
    link = next(line for line in mailbox.received[1][1].splitlines() if "/join/" in line)
    assert Client().get(link).cookies["annotator"].value.startswith(person(round, 3).key)


def test_a_retry_mails_only_those_who_lack_their_present_link(round, mailbox):
    email_links(round, None, **BY)
    people.rename(person(round, 2), "Gus", "gus@example.org")
    people.reissue_link(person(round, 3), **BY)
    email_links(round, None, **BY)
    assert "already been sent" in email_links(round, None, **BY)
    assert mailbox.addresses[2:] == ["gus@example.org", "cy@example.org"]


def test_the_panel_shows_who_has_been_mailed(round, mailbox, admin):
    email_links(round, None, **BY)
    page = words_of(admin.get("/rounds/trial/panel/"))
    assert ("ada@example.org emailed" in page, "gone@example.org emailed" in page) == (True, False)


def test_a_wrong_password_is_named_and_nobody_counts_as_mailed(round, mailbox, settings):
    settings.EMAIL_HOST_PASSWORD = "wrong"
    with pytest.raises(Conflict, match=r"3 still to send: .*Authentication"):
        email_links(round, None, **BY)
    assert not has_been_emailed(person(round))


def test_links_that_open_only_here_come_with_a_warning(round, mailbox, settings, admin):
    settings.PUBLIC_URL = ""
    assert 'data-confirm="These links open only' in admin.get("/rounds/trial/panel/").text
    assert "LATENTJURY_PUBLIC_URL" in email_links(round, None, **BY)


def test_a_closed_round_mails_nobody(round, mailbox):
    move_round(round, "close", **BY)
    with pytest.raises(Conflict, match="closed"):
        email_links(round, [person(round)], **BY)
    assert mailbox.received == []


def test_without_a_mail_server_the_setting_is_named(round):
    with pytest.raises(Conflict, match="EMAIL_URL"):
        email_links(round, None, **BY)
