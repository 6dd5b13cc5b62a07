"""What the staff's API takes and gives. These check every body and shape every reply, and the schema lists them."""

from typing import Any

from rest_framework import serializers

from annotation.api.serializers import Text
from annotation.models import Round


class NewRoundSerializer(serializers.Serializer):
    study = Text(help_text="the text of a study file")
    tasks = Text(
        required=False, help_text="to import: the text of tasks.jsonl; `study` then has only the panel's settings"
    )


class OrderSerializer(serializers.Serializer):
    annotator = Text(required=False, allow_blank=True, allow_null=True)
    name = Text(required=False, allow_blank=True, allow_null=True)
    email = Text(required=False, allow_blank=True, allow_null=True)
    reason = Text(required=False, allow_blank=True, allow_null=True)


class RoundSerializer(serializers.Serializer):
    name = serializers.CharField()
    state = serializers.ChoiceField(Round.State.values)
    simulated = serializers.BooleanField()


class GenerationSerializer(serializers.Serializer):
    state = serializers.CharField(help_text="generating, failed, cancelled or finished")
    share_done = serializers.FloatField()
    seconds_left = serializers.FloatField(allow_null=True)
    running = serializers.ListField(child=serializers.CharField())
    failures = serializers.ListField(child=serializers.CharField())
    workers = serializers.ListField(child=serializers.CharField())


class AnswerCountsSerializer(serializers.Serializer):
    answered = serializers.IntegerField()
    waiting = serializers.IntegerField()
    skipped = serializers.IntegerField()
    unseated = serializers.IntegerField()
    revoked = serializers.IntegerField()


class ProgressSerializer(RoundSerializer):
    generation = GenerationSerializer()
    answers = AnswerCountsSerializer()
    to_recruit = serializers.IntegerField(required=False, help_text="in a crowd round: how many more people it needs")


class PersonSerializer(serializers.Serializer):
    annotator = serializers.CharField(source="annotator.pseudonym")
    name = serializers.CharField(source="annotator.name")
    email = serializers.CharField(source="annotator.email")
    emailed = serializers.BooleanField()
    status = serializers.CharField()
    done = serializers.IntegerField(help_text="answers that count")
    total = serializers.IntegerField()
    set_aside = serializers.IntegerField()
    median_seconds = serializers.FloatField(allow_null=True)
    minutes = serializers.FloatField()
    flags = serializers.ListField(child=serializers.CharField())
    verdicts = serializers.DictField(child=serializers.IntegerField())
    decoys = serializers.IntegerField(help_text="their answers to decoys")
    decoys_passed = serializers.IntegerField(help_text="with Yes or Partially")
    agreement = serializers.FloatField(allow_null=True)
    practice = serializers.IntegerField()
    checks = serializers.IntegerField()
    checks_passed = serializers.IntegerField()


class InvitationSerializer(serializers.Serializer):
    annotator = serializers.CharField()
    link = serializers.CharField()
    token = serializers.CharField()


class OutcomeSerializer(serializers.Serializer):
    detail = serializers.CharField()


class FailureSerializer(OutcomeSerializer):
    revision = serializers.IntegerField(required=False, help_text="of the stored answer, after a conflict")

    def get_fields(self) -> dict[str, Any]:
        """A serializer cannot declare a field named `fields`."""
        faults = serializers.DictField(child=serializers.CharField(), required=False, help_text="each faulty field")
        return super().get_fields() | {"fields": faults}
