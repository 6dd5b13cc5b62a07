"""The API's description. It is imported when first asked for, since its libraries add 6 MB to each web process."""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema, extend_schema_view
from drf_spectacular.views import SpectacularJSONAPIView
from rest_framework import serializers

from annotation.api import annotators
from annotation.api.access import AnnotatorToken, StaffToken
from annotation.models import Round
from annotation.protocol.forms import paper
from evalsite.actions import ACTIONS
from evalsite.api import staff


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = StaffToken
    name = "staffToken"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class AnnotatorScheme(BearerScheme):
    target_class = AnnotatorToken  # type: ignore[assignment]
    name = "annotatorToken"


class TaskSchema(serializers.Serializer):
    id = serializers.CharField()
    sentences = serializers.ListField(child=serializers.ListField(child=serializers.CharField()))
    practice = serializers.BooleanField(required=False)


class StandingSchema(serializers.Serializer):
    task = TaskSchema(allow_null=True)
    done = serializers.IntegerField()
    total = serializers.IntegerField()
    state = serializers.CharField(help_text="open, or why there is no task: consent, paused, closed, released, done")
    revision = serializers.IntegerField(required=False, help_text="of the answer just sent")
    consent = serializers.CharField(required=False)
    completion_code = serializers.CharField(required=False)


class AnswerSchema(serializers.Serializer):
    task = serializers.CharField()
    verdict = serializers.ChoiceField(list(paper.VERDICTS))
    category = serializers.CharField(required=False, help_text="one of the round's, or custom")
    custom_category = serializers.CharField(required=False, max_length=paper.MOST_CUSTOM_CHARACTERS)
    reason = serializers.ChoiceField(list(paper.REASONS), required=False)
    comment = serializers.CharField(required=False, max_length=paper.MOST_COMMENT_CHARACTERS)
    revision = serializers.IntegerField(required=False, help_text="for a change: the revision that it replaces")


class RoundSchema(serializers.Serializer):
    name = serializers.CharField()
    state = serializers.ChoiceField(Round.State.values)
    simulated = serializers.BooleanField()


class ProgressSchema(RoundSchema):
    generation = serializers.DictField(help_text="state, share_done, seconds_left, running, failures, workers")
    answers = serializers.DictField(help_text="answered, waiting, skipped, unseated, revoked")


class NewRoundSchema(serializers.Serializer):
    study = serializers.CharField(help_text="the text of a study file")


class OrderSchema(serializers.Serializer):
    annotator = serializers.CharField(required=False)
    name = serializers.CharField(required=False)
    email = serializers.CharField(required=False)
    reason = serializers.CharField(required=False)


class OutcomeSchema(serializers.Serializer):
    detail = serializers.CharField()


class FailureSchema(OutcomeSchema):
    revision = serializers.IntegerField(required=False, help_text="of the stored answer, after a conflict")

    def get_fields(self) -> dict[str, Any]:
        """A serializer cannot declare a field named `fields`."""
        faults = serializers.DictField(child=serializers.CharField(), required=False, help_text="each faulty field")
        return {**super().get_fields(), "fields": faults}


class InvitationSchema(serializers.Serializer):
    annotator = serializers.CharField()
    link = serializers.CharField()
    token = serializers.CharField()


_table2_model = OpenApiParameter("table2_model", many=True, description="pool only these models in Table 2")
_names = OpenApiParameter("names", bool, description="for admins: add annotators' names")
_action = OpenApiParameter("action", location="path", enum=list(ACTIONS))
_REQUESTS: list[tuple[Any, str, dict[str, Any]]] = [
    (annotators.NextTask, "get", {"responses": StandingSchema}),
    (annotators.Answers, "post", {"request": AnswerSchema, "responses": StandingSchema}),
    (annotators.Consent, "post", {"request": None, "responses": StandingSchema}),
    (staff.Rounds, "get", {"operation_id": "rounds_list", "responses": RoundSchema(many=True)}),
    (staff.Rounds, "post", {"request": NewRoundSchema, "responses": {201: ProgressSchema}}),
    (staff.Progress, "get", {"responses": ProgressSchema}),
    (staff.Panel, "get", {"responses": {200: {"type": "array", "items": {"type": "object"}}}}),
    (staff.Invitations, "get", {"responses": InvitationSchema(many=True)}),
    (staff.Action, "post", {"parameters": [_action], "request": OrderSchema, "responses": OutcomeSchema}),
    (staff.Tables, "get", {"parameters": [_table2_model], "responses": OpenApiTypes.OBJECT}),
    (staff.Export, "get", {"parameters": [_table2_model, _names], "responses": {(200, "*/*"): OpenApiTypes.BINARY}}),
]
_FAILURES = {
    400: "The request is faulty.",
    401: "The token is missing or not valid.",
    403: "The token is for another role or round.",
    404: "There is no such round or file.",
    409: "The round's state does not allow this.",
    413: "The body is too large.",
    503: "The database cannot be used. Send the same request again.",
}
for _view, _method, _description in _REQUESTS:
    _success = _description["responses"]
    _description["responses"] = {
        **(_success if isinstance(_success, dict) else {200: _success}),
        **{status: OpenApiResponse(FailureSchema, meaning) for status, meaning in _FAILURES.items()},
    }
    extend_schema_view(**{_method: extend_schema(**_description)})(_view)

schema = SpectacularJSONAPIView.as_view(authentication_classes=())
