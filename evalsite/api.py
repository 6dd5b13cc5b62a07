"""The API of admins and researchers."""

from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from analysis.views import download
from annotation.access import user_of
from annotation.api.access import AdminsOnly, body_of
from annotation.errors import Refused
from annotation.links import invitations
from annotation.models import Round
from annotation.rounds import require_real
from evalsite.actions import ACTIONS, Order, perform
from evalsite.summaries import panel_summary, round_summary
from generation.creating import create_round
from generation.inputs.study import parse_study

TABLE2_MODEL = OpenApiParameter("table2_model", many=True, description="pool only these models in Table 2")


class RoundSchema(serializers.Serializer):
    name = serializers.CharField()
    state = serializers.ChoiceField(Round.State.values)
    simulated = serializers.BooleanField()


class ProgressSchema(RoundSchema):
    generation = serializers.DictField(help_text="state, share_done, seconds_left, running, failures, workers")
    answers = serializers.DictField(help_text="answered, waiting, skipped, unseated")


class NewRoundSchema(serializers.Serializer):
    study = serializers.CharField(help_text="the text of a study file")


class OrderSchema(serializers.Serializer):
    annotator = serializers.CharField(required=False)
    name = serializers.CharField(required=False)
    email = serializers.CharField(required=False)
    reason = serializers.CharField(required=False)


class OutcomeSchema(serializers.Serializer):
    detail = serializers.CharField()


class InvitationSchema(serializers.Serializer):
    annotator = serializers.CharField()
    link = serializers.CharField()
    token = serializers.CharField()


class Rounds(APIView):
    @extend_schema(operation_id="rounds_list", responses=RoundSchema(many=True))
    def get(self, request: Request) -> Response:
        return Response(list(Round.objects.order_by("-pk").values("name", "state", "simulated")))

    @extend_schema(request=NewRoundSchema, responses={201: ProgressSchema})
    def post(self, request: Request) -> Response:
        text = body_of(request).get("study")
        if not isinstance(text, str):
            raise Refused("study: give the text of a study file.")
        return Response(
            round_summary(create_round(parse_study(text, "The study"), actor=user_of(request).username)), 201
        )


class Progress(APIView):
    @extend_schema(responses=ProgressSchema)
    def get(self, request: Request, name: str) -> Response:
        return Response(round_summary(get_object_or_404(Round, name=name)))


class Panel(APIView):
    permission_classes = (AdminsOnly,)

    @extend_schema(responses={200: {"type": "array", "items": {"type": "object"}}})
    def get(self, request: Request, name: str) -> Response:
        return Response(panel_summary(get_object_or_404(Round, name=name)))


class Invitations(APIView):
    permission_classes = (AdminsOnly,)

    @extend_schema(responses=InvitationSchema(many=True))
    def get(self, request: Request, name: str) -> Response:
        round = get_object_or_404(Round, name=name)
        require_real(round)
        return Response(invitations(round))


class Action(APIView):
    @extend_schema(
        parameters=[OpenApiParameter("action", location="path", enum=list(ACTIONS))],
        request=OrderSchema,
        responses=OutcomeSchema,
    )
    def post(self, request: Request, name: str, action: str) -> Response:
        order = Order.of(get_object_or_404(Round, name=name), user_of(request).username, body_of(request))
        return Response({"detail": perform(action, order)})


class Tables(APIView):
    @extend_schema(parameters=[TABLE2_MODEL], responses=OpenApiTypes.OBJECT)
    def get(self, request: Request, name: str) -> HttpResponseBase:
        return download(request, user_of(request), get_object_or_404(Round, name=name), "tables.json")


class Export(APIView):
    @extend_schema(
        parameters=[TABLE2_MODEL, OpenApiParameter("names", bool, description="for admins: add annotators' names")],
        responses={(200, "*/*"): OpenApiTypes.BINARY},
    )
    def get(self, request: Request, name: str, filename: str) -> HttpResponseBase:
        return download(request, user_of(request), get_object_or_404(Round, name=name), filename)


def schema(request: HttpRequest) -> HttpResponse:
    from drf_spectacular.views import SpectacularJSONAPIView

    return SpectacularJSONAPIView.as_view(authentication_classes=())(request)
