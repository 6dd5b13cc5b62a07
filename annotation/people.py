"""Annotators' names, addresses and links."""

import re

from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from annotation.errors import Conflict, Refused
from annotation.models import Annotator, Round
from annotation.rounds import locked, log

_ADDRESS = re.compile(r'<?(?<![^\s,;<>"])([^\s,;<>"@]+@[^\s,;<>"]+)>?')


def find_person(round: Round, name: str) -> Annotator:
    """By pseudonym, or else by name."""
    people = list(round.annotators.all())
    found = [person for person in people if person.pseudonym == name] or [
        person for person in people if person.name == name
    ]
    if len(found) != 1:
        raise Refused(f"{round.name} has {len(found) or 'no'} annotators named {name!r}. Give a pseudonym instead.")
    return found[0]


def rename(person: Annotator, name: str, email: str = "") -> None:
    name, email = " ".join(name.split()), email.strip()
    if len(name) > 100 or not name.isprintable():
        raise Refused(f"The name {name!r:.40} must be visible text of at most 100 characters.")
    try:
        if email:
            validate_email(email if len(email) <= 254 else "")
    except ValidationError:
        raise Refused(f"{email!r:.60} is not an email address.") from None
    person.name, person.email = name or person.pseudonym, email
    person.save(update_fields=["name", "email"])


def revoke_link(person: Annotator, *, actor: str) -> None:
    with locked(person.round):
        Annotator.objects.filter(pk=person.pk).update(revoked=True)
        log(person.round, actor, f"Revoked the link of {person.pseudonym}.")


def reissue_link(person: Annotator, *, actor: str) -> None:
    """The old link and token stop working, on every device."""
    with locked(person.round):
        person.refresh_from_db(fields=["secret_version"])
        person.revoked, person.secret_version = False, person.secret_version + 1
        person.save(update_fields=["revoked", "secret_version"])
        log(person.round, actor, f"Issued a new link to {person.pseudonym}.")


def reissue_open_link(round: Round, *, actor: str) -> None:
    if not round.rules.crowd:
        raise Conflict(f"{round.name} has personal links, and no open one.")
    with locked(round):
        round.secret_version += 1
        round.save(update_fields=["secret_version"])
        log(round, actor, "Issued a new open link.")


def name_panel(round: Round, lines: str) -> int:
    """Give the names and addresses, one person on each line, to the seated people who have neither."""
    people = [
        person
        for person in round.annotators.filter(seat__isnull=False, email="").order_by("number")
        if person.name == person.pseudonym
    ]
    entries = [line for line in lines.splitlines() if line.strip(" ,;\t")]
    if len(entries) > len(people):
        raise Refused(f"There are {len(entries)} lines, and only {len(people)} annotators without a name.")
    with locked(round):
        for person, line in zip(people, entries, strict=False):
            address = _ADDRESS.search(line)
            rename(person, _ADDRESS.sub("", line, 1).strip(' \t,;"'), address[1] if address else "")
    return len(entries)
