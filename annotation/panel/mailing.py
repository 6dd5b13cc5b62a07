"""Sending people their links."""

import hashlib
from smtplib import SMTPDataError, SMTPException, SMTPRecipientsRefused

from django.conf import settings
from django.core import mail
from django.core.mail.backends.base import BaseEmailBackend
from django.template.loader import render_to_string

from annotation.errors import Conflict, PartlyDone
from annotation.lib.locks import exclusive, writing
from annotation.lib.phrases import counted
from annotation.links import invited, links_are_local, personal_link
from annotation.models import Annotator, Round
from annotation.rounds.lifecycle import log, require_running

LOCAL_LINKS = (
    "These links open only on the computer that runs the site. For anyone else, set LATENTJURY_PUBLIC_URL first."
)
MOST_NAMED_REFUSALS = 10


def has_been_emailed(person: Annotator) -> bool:
    """Their present link, to their present address."""
    return bool(person.emailed) and person.emailed == _mark(person)


def email_links(round: Round, people: list[Annotator] | None, *, actor: str) -> str:
    """To these people, or else to everyone seated who has not been sent theirs. Each gets a message of their own."""
    if not settings.EMAIL_IS_CONFIGURED:
        raise Conflict("Email is not set up on this site (EMAIL_URL). Copy or download the links instead.")
    require_running(round)
    with exclusive(f"mail/{round.key}"):
        valid = [person for person in people or invited(round) if not person.revoked]
        waiting = [person for person in valid if person.email]
        unreachable = len(valid) - len(waiting)
        if not waiting:
            raise Conflict("Nobody here has both an email address and a valid link.")
        if not people:
            waiting = [person for person in waiting if not has_been_emailed(person)]
        if not waiting:
            return "Everyone who has a seat and an address has already been sent their link."
        sent, problems = _send_all(waiting)
    outcome = [f"Emailed {counted(sent, 'link')}.", *problems]
    if sent:
        log(round, actor, outcome[0])
    if unreachable:
        outcome.append(f"{counted(unreachable, 'person has', 'people have')} no address.")
    if sent and links_are_local():
        outcome.append(LOCAL_LINKS)
    if problems and not sent:
        raise Conflict(" ".join(outcome))
    return PartlyDone(" ".join(outcome)) if problems else " ".join(outcome)


def _send_all(people: list[Annotator]) -> tuple[int, list[str]]:
    """How many were sent, and what went wrong."""
    sent = 0
    refused = []
    problems = []
    try:
        with mail.get_connection() as connection:
            for person in people:
                try:
                    _send(person, connection)
                except (SMTPRecipientsRefused, SMTPDataError, ValueError):
                    refused.append(person.email)
                else:
                    sent += 1
    except (OSError, SMTPException) as error:
        problems.append(f"The mail server failed, with {len(people) - sent - len(refused)} still to send: {error}")
    if refused:
        addresses = counted(len(refused), "address", "addresses")
        problems.insert(0, f"The mail server refused {addresses}: {', '.join(refused[:MOST_NAMED_REFUSALS])}.")
    return sent, problems


def _send(person: Annotator, connection: BaseEmailBackend) -> None:
    body = render_to_string("annotation/invitation.txt", {"person": person, "link": personal_link(person)})
    mail.send_mail(f"Your link for {person.round.name}", body, None, [person.email], connection=connection)
    with writing():
        Annotator.objects.filter(pk=person.pk).update(emailed=_mark(person))


def _mark(person: Annotator) -> str:
    return hashlib.sha256(f"{person.email} {personal_link(person)}".encode()).hexdigest()
