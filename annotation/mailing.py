from smtplib import SMTPException

from django.conf import settings
from django.core import mail
from django.template.loader import render_to_string

from annotation.errors import Conflict
from annotation.links import personal_link
from annotation.models import Annotator, Round
from annotation.rounds import log


def email_links(round: Round, people: list[Annotator] | None, *, actor: str) -> str:
    """To these people, or to everyone seated who has an address. Each gets a message of their own."""
    if not settings.EMAIL_IS_CONFIGURED:
        raise Conflict("Email is not set up on this site (EMAIL_URL). Copy or download the links instead.")
    people = people or list(round.annotators.filter(seat__isnull=False).order_by("number"))
    reachable = [person for person in people if person.email and not person.revoked]
    if not reachable:
        raise Conflict("Nobody here has both an email address and a valid link.")
    sent = 0
    try:
        with mail.get_connection() as connection:
            for person in reachable:
                body = render_to_string("annotation/invitation.txt", {"person": person, "link": personal_link(person)})
                sent += mail.send_mail(f"Your link for {round.name}", body, None, [person.email], connection=connection)
    except (OSError, SMTPException) as error:
        raise Conflict(f"The mail server failed after {sent} of {len(reachable)} messages: {error}") from error
    finally:
        if sent:
            log(round, actor, f"Emailed {sent} links.")
    return f"Emailed {sent} links."
