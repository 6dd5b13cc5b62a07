"""The API of admins and researchers."""

from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from analysis.views import download
from annotation.api.access import AdminsOnly
from annotation.api.serializers import read_body
from annotation.links import invitations
from annotation.models import Round
from annotation.protocol.rules import Rules
from annotation.protocol.settings import parse, parse_toml
from annotation.protocol.study import parse_study
from annotation.rounds.lifecycle import require_real
from annotation.views.access import user_of
from evalsite.actions import Order, perform
from evalsite.api.serializers import InvitationSerializer, NewRoundSerializer, OrderSerializer, RoundSerializer
from evalsite.api.summaries import panel_summary, round_summary
from generation.importing import import_text
from generation.jobs.planning import create_round


class Rounds(APIView):
    def get(self, request: Request) -> Response:
        return Response(RoundSerializer(Round.objects.order_by("-pk"), many=True).data)

    def post(self, request: Request) -> Response:
        sent = read_body(NewRoundSerializer(), request)
        actor = user_of(request).username
        if "tasks" in sent:
            round = import_text(parse(Rules, parse_toml(sent["study"], "The study")), sent["tasks"], actor=actor)
        else:
            round = create_round(parse_study(sent["study"], "The study"), actor=actor)
        return Response(round_summary(round), 201)


class Progress(APIView):
    def get(self, request: Request, name: str) -> Response:
        round = get_object_or_404(Round, name=name)
        return Response(round_summary(round, for_admin=user_of(request).is_admin))


class Panel(APIView):
    permission_classes = (AdminsOnly,)

    def get(self, request: Request, name: str) -> Response:
        return Response(panel_summary(get_object_or_404(Round, name=name)))


class Invitations(APIView):
    permission_classes = (AdminsOnly,)

    def get(self, request: Request, name: str) -> Response:
        round = get_object_or_404(Round, name=name)
        require_real(round)
        return Response(InvitationSerializer(invitations(round), many=True).data)


class Action(APIView):
    def post(self, request: Request, name: str, action: str) -> Response:
        round = get_object_or_404(Round, name=name)
        order = Order.of(round, user_of(request).username, read_body(OrderSerializer(), request))
        return Response({"detail": perform(action, order)})


class Tables(APIView):
    def get(self, request: Request, name: str) -> HttpResponseBase:
        return download(request, user_of(request), get_object_or_404(Round, name=name), "tables.json")


class Export(APIView):
    def get(self, request: Request, name: str, filename: str) -> HttpResponseBase:
        return download(request, user_of(request), get_object_or_404(Round, name=name), filename)
