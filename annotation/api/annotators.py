"""The annotators' API."""

from typing import Any

from rest_framework import exceptions
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from annotation.answers.submitting import AnswerChanged, give_consent, standing_of, submit_answer
from annotation.api.access import AnnotatorToken
from annotation.api.serializers import AnswerSerializer, FormSerializer, StandingSerializer, read_body
from annotation.models import Annotator

# Made once, since building a serializer's fields takes as long as storing an answer.
ANSWER = AnswerSerializer()
STANDING = StandingSerializer()


class AnnotatorView(APIView):
    authentication_classes = (AnnotatorToken,)
    permission_classes = ()

    def annotator(self, name: str) -> Annotator:
        annotator: Any = self.request.user
        if annotator.round.name != name:
            raise exceptions.PermissionDenied("This token is for another round.")
        return annotator


class NextTask(AnnotatorView):
    def get(self, request: Request, name: str) -> Response:
        return _reply(self.annotator(name))


class TheForm(AnnotatorView):
    def get(self, request: Request, name: str) -> Response:
        round = self.annotator(name).round
        rules = round.rules
        described = {
            "form": rules.form,
            "instruction": round.instruction,
            "levels": None if rules.asks_concept else rules.levels,
            "choices": {
                question.field: question.options
                for question in rules.answer_form.questions
                if question.options and not question.own_name
            },
            "questions": rules.questions,
        }
        return Response(FormSerializer(described).data)


class Answers(AnnotatorView):
    def post(self, request: Request, name: str) -> Response:
        annotator = self.annotator(name)
        sent = read_body(ANSWER, request)
        judgement = annotator.round.rules.read_answer(sent)
        try:
            revision = submit_answer(
                annotator=annotator, key=sent["task"], judgement=judgement, replaces=sent.get("revision")
            )
        except AnswerChanged as change:
            if not change.is_late_retry:
                raise
            revision = change.revision
        return _reply(annotator, revision=revision)


class Consent(AnnotatorView):
    def post(self, request: Request, name: str) -> Response:
        annotator = self.annotator(name)
        give_consent(annotator)
        return _reply(annotator)


def _reply(annotator: Annotator, **reply: Any) -> Response:
    standing = standing_of(annotator)
    reply |= {"task": None, "done": standing.done, "total": standing.total, "state": standing.state}
    if task := standing.task:
        reply["task"] = {"id": task.key, "sentences": task.shown}
        if task.prompts:
            reply["task"]["prompts"] = task.prompts
        if task.concept:
            reply["task"]["concept"] = task.concept
        if task.is_practice:
            reply["task"]["practice"] = True
    if standing.state == "consent":
        reply["consent"] = annotator.round.rules.consent
    for field in ("completion_code", "completion_url", "reason", "partial_code"):
        if value := getattr(standing, field):
            reply[field] = value
    return Response(STANDING.to_representation(reply))
