"""Keeping people's names out of what is published, and forgetting them."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Q

from annotation.lib.bulk import TURN_ROWS, batches
from annotation.lib.locks import writing
from annotation.lib.redaction import Redactor
from annotation.models import Annotator, Answer, Round, Submission, User
from annotation.panel.people import revoke_link
from annotation.protocol.rules import Rules


@dataclass(frozen=True)
class Redactors:
    prose: Redactor
    # For own categories, such as "Young or old", where one word of a name is far likelier to be only a word.
    labels: Redactor

    @classmethod
    def of(cls, stand_ins: dict[str, str]) -> "Redactors":
        return cls(Redactor(stand_ins), Redactor(stand_ins, parts=False))


def redactors_of(round: Round, *, keep_names: bool = False) -> Redactors:
    """Make free text fit to publish: the people whom the site knows become pseudonyms, and the code is withheld."""
    stand_ins = {}
    if not keep_names:
        for username in User.objects.values_list("username", flat=True):
            stand_ins[username] = "[organiser]"
        if not round.simulated:
            for person in round.annotators.all():
                stand_ins |= _stand_ins_for(person)
    if round.rules.crowd:
        stand_ins |= dict.fromkeys(round.rules.crowd.secrets.values(), "[withheld]")
    return Redactors.of(stand_ins)


def forget_identity(person: Annotator, *, actor: str) -> None:
    """Also where it stands in free text, since no later export could know that it is a name.

    This cannot be undone, so other people's answers lose only the whole name, and never a word that it shares.
    """
    round = person.round
    revoke_link(person, actor=actor)
    redactors = Redactors.of(_stand_ins_for(person))
    answers = Answer.objects.filter(annotator__round=round).filter(
        ~Q(comment="", custom_category="", history=[], replies={})
    )
    for batch in batches(list(answers.values_list("pk", flat=True)), TURN_ROWS):
        with writing():
            for answer in Answer.objects.filter(pk__in=batch).select_for_update():
                is_theirs = answer.annotator_id == person.pk
                _redact_answer(
                    answer, round.rules, redactors.prose if is_theirs else redactors.labels, redactors.labels
                )
    with writing():
        for excluded in round.annotators.exclude(exclusion=""):
            _redact_field(excluded, "exclusion", redactors.prose)
        for event in round.events.filter(text__startswith="Excluded "):
            _redact_field(event, "text", redactors.prose)
        Submission.objects.update(messages=[])
        Annotator.objects.filter(pk=person.pk).update(name=person.pseudonym, email="", former_names=[])


def redacted_replies(replies: dict[str, Any], rules: Rules, redact: Redactor) -> dict[str, Any]:
    texts = [question.name for question in rules.questions if question.kind == "text"]
    return {name: redact(reply) if name in texts else reply for name, reply in replies.items()}


def _redact_answer(answer: Answer, rules: Rules, in_comments: Redactor, in_labels: Redactor) -> None:
    def redacted(said: dict[str, Any]) -> dict[str, Any]:
        texts = {"comment": in_comments(said["comment"]), "custom_category": in_labels(said["custom_category"])}
        if said.get("replies"):
            return said | texts | {"replies": redacted_replies(said["replies"], rules, in_comments)}
        return said | texts

    before = {field: getattr(answer, field) for field in ("comment", "custom_category", "replies", "history")}
    after = redacted(before) | {"history": [redacted(old) for old in answer.history]}
    if after != before:
        Answer.objects.filter(pk=answer.pk).update(**after)


def _redact_field(row: Any, field: str, redact: Redactor) -> None:
    text = getattr(row, field)
    if redact(text) != text:
        setattr(row, field, redact(text))
        row.save(update_fields=[field])


def _stand_ins_for(person: Annotator) -> dict[str, str]:
    names = [person.name, person.email, *person.former_names]
    return {name: person.pseudonym for name in names if name not in ("", person.pseudonym)}
