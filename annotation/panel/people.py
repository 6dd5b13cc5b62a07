"""Annotators' names, addresses and links."""

from collections import Counter

from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from annotation.errors import Conflict, Refused
from annotation.lib.locks import writing
from annotation.lib.names import is_visible, name_key
from annotation.models import Annotator, Round
from annotation.panel.roster import read_roster
from annotation.rounds.lifecycle import locked, log, require_real

MOST_NAME_CHARACTERS = 100
MOST_ADDRESS_CHARACTERS = 254


def find_person(round: Round, name: str) -> Annotator:
    """By pseudonym, or else by name."""
    people = list(round.annotators.all())
    found = [person for person in people if person.pseudonym == name]
    if not found:
        found = [person for person in people if person.name == name]
    if not found:
        raise Refused(f"{round.name} has no annotator named {name!r}.")
    if len(found) > 1:
        raise Refused(f"{round.name} has {len(found)} annotators named {name!r}. Give a pseudonym instead.")
    return found[0]


def find_same_person(round: Round, name: str, email: str) -> Annotator | None:
    """Whoever has a seat under just this name and address."""
    for person in round.annotators.filter(seat__isnull=False):
        if (name.strip() or email.strip()) and _identity_of(person) == _identity(name, email):
            return person
    return None


def rename(person: Annotator, name: str, email: str = "") -> None:
    with writing():
        before = [person.name, person.email]
        if person.platform_id and not person.former_names:
            person.former_names = [person.platform_id]
        _name(person, name, email)
        known = {"", person.pseudonym, person.name, person.email, *person.former_names}
        person.former_names += [text for text in before if text not in known]
        others = person.round.annotators.exclude(pk=person.pk)
        if person.email and (other := others.filter(email__iexact=person.email).first()):
            raise Refused(f"{person.email} is already the address of {other.name}.")
        person.save(update_fields=["name", "email", "former_names"])


def name_panel(round: Round, lines: str) -> int:
    """Give names and addresses to the seated people who have neither. Returns how many were not yet on the panel."""
    entries = read_roster(lines)
    if not entries:
        raise Refused("The list has no names or addresses.")
    with locked(round):
        require_real(round)
        people = list(round.annotators.select_related("seat").order_by("number"))
        present = Counter(map(_identity_of, people))
        addresses = {person.email.casefold() for person in people}
        new = []
        for entry in entries:
            if present[_identity(*entry)]:
                present[_identity(*entry)] -= 1
                continue
            if entry.email and entry.email.casefold() in addresses:
                raise Refused(f"{entry.email} would be on the panel twice.")
            addresses.add(entry.email.casefold())
            new.append(entry)
        unnamed = [person for person in people if is_unnamed(person) and hasattr(person, "seat")]
        if len(new) > len(unnamed):
            raise Refused(f"The list has {len(new)} new people, and the panel only {len(unnamed)} without a name.")
        for person, entry in zip(unnamed, new, strict=False):
            _name(person, *entry)
            person.save(update_fields=["name", "email"])
    return len(new)


def is_unnamed(person: Annotator) -> bool:
    return person.name == person.pseudonym and not person.email


def revoke_link(person: Annotator, *, actor: str) -> None:
    with locked(person.round):
        if Annotator.objects.filter(pk=person.pk, revoked=False).update(revoked=True):
            log(person.round, actor, f"Revoked the link of {person.pseudonym}.")


def reissue_link(person: Annotator, *, actor: str) -> None:
    """The old link and token stop working, on every device."""
    with locked(person.round):
        require_real(person.round)
        person.refresh_from_db(fields=["secret_version"])
        person.revoked = False
        person.secret_version += 1
        person.save(update_fields=["revoked", "secret_version"])
        log(person.round, actor, f"Issued a new link to {person.pseudonym}.")


def reissue_open_link(round: Round, *, actor: str) -> None:
    if not round.rules.crowd:
        raise Conflict(f"{round.name} has personal links, and no open one.")
    with locked(round):
        round.secret_version += 1
        round.save(update_fields=["secret_version"])
        log(round, actor, "Issued a new open link.")


def _identity(name: str, email: str) -> tuple[str, str]:
    return name_key(name), email.strip().casefold()


def _identity_of(person: Annotator) -> tuple[str, str]:
    return _identity("" if person.name == person.pseudonym else person.name, person.email)


def _name(person: Annotator, name: str, email: str) -> None:
    name = " ".join(name.split())
    email = email.strip()
    if name and (len(name) > MOST_NAME_CHARACTERS or not is_visible(name)):
        raise Refused(f"The name {name!r:.40} must be visible text of at most {MOST_NAME_CHARACTERS} characters.")
    if email and not _is_address(email):
        raise Refused(f"{email!r:.60} is not an email address.")
    person.name = name or person.pseudonym
    person.email = email


def _is_address(text: str) -> bool:
    try:
        validate_email(text)
    except ValidationError:
        return False
    return len(text) <= MOST_ADDRESS_CHARACTERS
