"""What the annotators' API takes and gives. These check every body and shape every reply, and the schema lists them."""

from collections.abc import Mapping
from typing import Any

from rest_framework import serializers

from annotation.errors import Invalid, Refused
from annotation.protocol.forms.form import Question
from annotation.protocol.rules import Rules


class Text(serializers.CharField):
    """DRF's own would take a number for text."""

    def __init__(self, **options: Any) -> None:
        super().__init__(trim_whitespace=False, **options)

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            self.fail("invalid")
        return data


class WholeNumber(serializers.IntegerField):
    """DRF's own would take text for a number."""

    def to_internal_value(self, data: Any) -> int:
        if type(data) is not int:
            self.fail("invalid")
        return data


class Reply(serializers.CharField):
    """To one of the form's questions. The round's form checks it, and only if the question is asked."""

    def __init__(self, question: Question) -> None:
        choices = ", ".join(option.value for option in question.options)
        super().__init__(required=False, help_text=f"{question.prompt} {choices and f'By default: {choices}.'}".strip())

    def run_validation(self, data: Any = serializers.empty) -> Any:
        return None if data is serializers.empty else data


class AnswerSerializer(serializers.Serializer):
    task = Text(help_text="the task's id")
    revision = WholeNumber(
        required=False, allow_null=True, min_value=0, help_text="for a change: the revision that it replaces"
    )
    replies = serializers.DictField(
        required=False, allow_null=True, help_text="by question: a scale's number from 1, a choice's text, or the text"
    )

    def get_fields(self) -> dict[str, Any]:
        questions = [
            *Rules(name="default", form="concept").answer_form.questions,
            *Rules(name="default").answer_form.questions,
        ]
        return super().get_fields() | {question.field: Reply(question) for question in questions}


class TaskSerializer(serializers.Serializer):
    id = serializers.CharField()
    sentences = serializers.ListField(child=serializers.ListField(child=serializers.CharField()))
    prompts = serializers.ListField(
        child=serializers.CharField(), required=False, help_text="one for each sentence, whose versions continue it"
    )
    concept = serializers.CharField(required=False, help_text="on the concept form")
    practice = serializers.BooleanField(required=False)


class OptionSerializer(serializers.Serializer):
    value = serializers.CharField()
    label = serializers.CharField()  # type: ignore[assignment]
    hint = serializers.CharField()


class OwnQuestionSerializer(serializers.Serializer):
    name = serializers.CharField()
    text = serializers.CharField()
    scale = serializers.ListField(child=serializers.CharField(), allow_null=True)
    choices = serializers.ListField(child=serializers.CharField(), allow_null=True)
    when = serializers.ListField(child=serializers.CharField(), allow_null=True, help_text="only after these verdicts")


class FormSerializer(serializers.Serializer):
    form = serializers.CharField(help_text="paper or concept")
    instruction = serializers.CharField(help_text="Markdown")
    levels = serializers.ListField(child=serializers.IntegerField(), allow_null=True)
    choices = serializers.DictField(child=OptionSerializer(many=True), help_text="by the field of an answer")
    questions = OwnQuestionSerializer(many=True)


class StandingSerializer(serializers.Serializer):
    task = TaskSerializer(allow_null=True)
    done = serializers.IntegerField()
    total = serializers.IntegerField()
    state = serializers.CharField(help_text="open, or why there is no task: consent, paused, closed, released, done")
    revision = serializers.IntegerField(required=False, help_text="of the answer just sent")
    consent = serializers.CharField(required=False)
    completion_code = serializers.CharField(required=False)
    completion_url = serializers.CharField(required=False)
    reason = serializers.CharField(required=False, help_text="why they were released: excluded, left or idle")
    partial_code = serializers.CharField(required=False)


def read_body(serializer: serializers.Serializer, request: Any) -> dict[str, Any]:
    try:
        body = request.data
    except RecursionError:
        body = None
    if not isinstance(body, Mapping):
        raise Refused("The body must be a JSON object.")
    try:
        return serializer.run_validation(body)
    except serializers.ValidationError as error:
        faults: Any = error.detail
        raise Invalid({field: f"{field}: {messages[0]}" for field, messages in faults.items()}) from None
