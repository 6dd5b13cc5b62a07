"""The API's description. It is imported when first asked for, since its libraries add 6 MB to each web process."""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema, extend_schema_view
from drf_spectacular.views import SpectacularJSONAPIView

from annotation.api import annotators
from annotation.api.access import AnnotatorToken, StaffToken
from annotation.api.serializers import AnswerSerializer, FormSerializer, StandingSerializer
from evalsite.actions import ACTIONS
from evalsite.api import serializers, staff


class BearerScheme(OpenApiAuthenticationExtension):
    target_class = StaffToken
    name = "staffToken"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}


class AnnotatorScheme(BearerScheme):
    target_class = AnnotatorToken  # type: ignore[assignment]
    name = "annotatorToken"


FAILURES = {
    400: "The request is faulty.",
    401: "The token is missing or not valid.",
    403: "The token is for another role or round.",
    404: "There is no such round or file.",
    409: "The round's state does not allow this.",
    413: "The body is too large.",
    503: "The database cannot be used. Send the same request again.",
}
TABLE2_MODEL = OpenApiParameter("table2_model", many=True, description="pool only these models in Table 2")
WITH = OpenApiParameter("with", many=True, description="other rounds, to read with this one as one study")
NAMES = OpenApiParameter("names", bool, description="for admins: add annotators' names")
ACTION = OpenApiParameter("action", location="path", enum=list(ACTIONS))


def describe(view: Any, method: str, reply: Any, *, status: Any = 200, body: Any = None, **details: Any) -> None:
    responses = {status: reply}
    for failure, meaning in FAILURES.items():
        responses[failure] = OpenApiResponse(serializers.FailureSerializer, meaning)
    extend_schema_view(**{method: extend_schema(request=body, responses=responses, **details)})(view)


describe(annotators.NextTask, "get", StandingSerializer)
describe(annotators.Answers, "post", StandingSerializer, body=AnswerSerializer)
describe(annotators.TheForm, "get", FormSerializer)
describe(annotators.Consent, "post", StandingSerializer)
describe(staff.Rounds, "get", serializers.RoundSerializer(many=True), operation_id="rounds_list")
describe(staff.Rounds, "post", serializers.ProgressSerializer, status=201, body=serializers.NewRoundSerializer)
describe(staff.Progress, "get", serializers.ProgressSerializer)
describe(staff.Panel, "get", serializers.PersonSerializer(many=True))
describe(staff.Invitations, "get", serializers.InvitationSerializer(many=True))
describe(staff.Action, "post", serializers.OutcomeSerializer, body=serializers.OrderSerializer, parameters=[ACTION])
describe(staff.Tables, "get", OpenApiTypes.OBJECT, parameters=[TABLE2_MODEL, WITH])
describe(staff.Export, "get", OpenApiTypes.BINARY, status=(200, "*/*"), parameters=[TABLE2_MODEL, WITH, NAMES])

schema = SpectacularJSONAPIView.as_view(authentication_classes=())
