"""Rounds out of sight. A large one is filled or deleted in many short transactions, and nobody sees it half done."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from django.db import DatabaseError, IntegrityError
from django.db.models import QuerySet

from annotation.errors import Refused
from annotation.lib.bulk import delete_rows
from annotation.lib.locks import exclusive, writing, writing_in_turns
from annotation.models import HIDDEN, Answer, Assignment, JudgeAnswer, Round, random_key
from annotation.protocol.rules import Rules
from annotation.rounds.lifecycle import NameTaken, add_round, locked, managing, require_free_name


@contextmanager
def drafting(rules: Rules, *, actor: str, **fields: Any) -> Iterator[Round]:
    """A new round, which appears when the block ends. If the block fails, nothing is left of it."""
    require_free_name(rules.name)
    _purge_abandoned()
    key = random_key()
    with exclusive(key):
        draft = add_round(rules, actor=actor, name=HIDDEN + key, key=key, **fields)
        try:
            yield draft
            _publish(draft, rules.name)
        except BaseException:
            with suppress(DatabaseError):  # then the next draft purges it
                _purge(draft)
            raise


def delete_round(round: Round, *, typed_name: str) -> None:
    with managing(round):
        if typed_name and typed_name != round.name:
            raise Refused(f"{typed_name!r:.100} is not the name of {round.name}, so nothing was deleted.")
        with locked(round):
            if not typed_name and has_answers(round):
                raise Refused(f"{round.name} has answers, which would be lost. Type its name to delete it.")
            round.annotators.update(revoked=True)
            Round.objects.filter(pk=round.pk).update(name=HIDDEN + round.key, state=Round.State.CLOSED)
        _purge(round)
    _purge_abandoned()


def has_answers(round: Round) -> bool:
    return Answer.objects.filter(annotator__round=round).exists() or round.judges.exists()


def purge_rows(*tables: QuerySet[Any]) -> None:
    """Each after those that refer to it."""
    for rows in tables:
        ids = sorted(rows.values_list("pk", flat=True), reverse=True)
        with writing_in_turns() as give_way:
            delete_rows(rows.model, ids, give_way)


def _publish(draft: Round, name: str) -> None:
    draft.name = name
    try:
        with writing():
            draft.save()
    except IntegrityError:
        raise NameTaken(name) from None


def _purge(round: Round) -> None:
    purge_rows(
        round.jobs.all(),
        JudgeAnswer.objects.filter(judge__round=round),
        round.judges.all(),
        Answer.objects.filter(annotator__round=round),
        Assignment.objects.filter(seat__round=round),
        round.tasks.all(),
        round.directions.all(),
        round.seats.all(),
        round.annotators.all(),
    )
    with writing():
        Round._base_manager.filter(pk=round.pk).delete()


def _purge_abandoned() -> None:
    """Those of processes that were killed."""
    hidden = Round._base_manager.filter(name__startswith=HIDDEN)
    for round in hidden.all():
        with exclusive(round.key, wait=False) as is_abandoned:
            if is_abandoned and hidden.filter(pk=round.pk).exists():
                _purge(round)
