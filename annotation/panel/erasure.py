"""Deleting a person from a round for good, as when they withdraw their consent."""

import re

from django.db import connection

from annotation.errors import Refused
from annotation.models import Annotator, Assignment
from annotation.panel.anonymity import forget_identity
from annotation.panel.exclusion import set_some_aside
from annotation.panel.seats import vacate
from annotation.rounds.drafts import purge_rows
from annotation.rounds.lifecycle import locked, log, managing, require_real

PSEUDONYM = re.compile(r"annotator-\d+")


def erase(person: Annotator, *, typed_name: str, actor: str) -> None:
    """Repeating an erasure that was cut off completes it."""
    round = person.round
    if typed_name != round.name:
        raise Refused("Erasing someone cannot be undone. Give the round's name to confirm it; nothing was erased.")
    with managing(round):
        require_real(round)
        if not Annotator.objects.filter(pk=person.pk).exists():
            return
        with locked(round):
            Annotator.objects.filter(pk=person.pk).update(revoked=True, superseded=True)
            vacate(person, keep=True)
        remain = True
        while remain:
            with locked(round):
                remain = set_some_aside(person)
        forget_identity(person, actor=actor)
        practice_and_checks = list(person.answers.known().values_list("assignment", flat=True))
        purge_rows(person.answers.all(), Assignment.objects.filter(pk__in=practice_and_checks))
        with locked(round):
            _erase_mentions(person)
            round.provenance.erased += 1
            round.provenance.highest_erased = max(round.provenance.highest_erased, person.number)
            round.set_provenance(round.provenance)
            round.save(update_fields=["provenance_json"])
            person.delete()
            log(round, actor, "Erased a person's answers and identity.")
    _overwrite_old_pages()


def _erase_mentions(person: Annotator) -> None:
    """A line of the log is about the first person whom it names. Those about others stay."""
    mention = re.compile(rf"{person.pseudonym}(?!\d)")
    for other in person.round.annotators.filter(exclusion__contains=person.pseudonym):
        other.exclusion = mention.sub("[erased]", other.exclusion)
        other.save(update_fields=["exclusion"])
    for event in person.round.events.filter(text__contains=person.pseudonym):
        if PSEUDONYM.findall(event.text)[0] == person.pseudonym:
            event.delete()
        else:
            event.text = mention.sub("[erased]", event.text)
            event.save(update_fields=["text"])


def _overwrite_old_pages() -> None:
    """SQLite's log and its file would keep them until they happen to be reused."""
    if connection.vendor == "sqlite" and not connection.in_atomic_block:
        with connection.cursor() as cursor:
            cursor.execute("PRAGMA busy_timeout")
            patience = cursor.fetchone()[0]
            cursor.execute("PRAGMA busy_timeout = 500")  # answers wait meanwhile, so a long export is not waited for
            cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            cursor.execute(f"PRAGMA busy_timeout = {patience}")
