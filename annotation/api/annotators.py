"""The annotators' API. `read_judgement` checks answers, as it does for the pages."""

from typing import Any

from rest_framework import exceptions
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from annotation.answers.submitting import AnswerChanged, give_consent, standing_of, submit_answer
from annotation.api.access import AnnotatorToken, body_of
from annotation.errors import Invalid
from annotation.models import Annotator, Task
from annotation.protocol.forms import paper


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
        return Response(_reply(self.annotator(name)))


class Answers(AnnotatorView):
    def post(self, request: Request, name: str) -> Response:
        annotator, sent = self.annotator(name), body_of(request)
        key, replaces = sent.get("task"), sent.get("revision")
        if not isinstance(key, str) or not key:
            raise Invalid({"task": "Give the task's id, as text."})
        if replaces is not None and (type(replaces) is not int or replaces < 0):
            raise Invalid({"revision": "The revision must be a whole number."})
        judgement = paper.read_judgement(sent, annotator.round.category_names)
        try:
            revision = submit_answer(annotator=annotator, key=key, judgement=judgement, replaces=replaces)
        except AnswerChanged as change:
            if not change.is_late_retry:
                raise
            revision = change.revision
        return Response({**_reply(annotator), "revision": revision})


class Consent(AnnotatorView):
    def post(self, request: Request, name: str) -> Response:
        annotator = self.annotator(name)
        give_consent(annotator)
        return Response(_reply(annotator))


def _reply(annotator: Annotator) -> dict[str, Any]:
    standing = standing_of(annotator)
    reply: dict[str, Any] = {"task": None, "done": standing.done, "total": standing.total, "state": standing.state}
    if task := standing.task:
        reply["task"] = {"id": task.key, "sentences": task.sentences}
        if task.kind == Task.Kind.PRACTICE:
            reply["task"]["practice"] = True
    if standing.state == "consent":
        reply["consent"] = annotator.round.study["consent"]
    if standing.completion_code:
        reply["completion_code"] = standing.completion_code
    return reply
