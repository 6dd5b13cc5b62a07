from django.core.management import call_command
from django.test import Client
from drf_spectacular.management.commands.spectacular import Command

from annotation.protocol.rules import Rules
from evalsite.urls import urlpatterns


def schema():
    return Client().get("/api/v1/schema/").json()


def test_the_schema_is_valid(tmp_path):
    schema()
    call_command(Command(), "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yml")


def test_the_schema_has_every_address_but_its_own():
    assert len(schema()["paths"]) == sum("api/" in str(url.pattern) for url in urlpatterns) - 1


def test_the_schema_lists_failures():
    replies = schema()["paths"]["/api/v1/rounds/{name}/answers/"]["post"]["responses"]
    assert {"200", "400", "401", "409", "503"} <= replies.keys()


def test_an_answers_fields_are_the_forms():
    forms = [Rules(name="s", form=form).answer_form for form in ("paper", "concept")]
    fields = {question.field for form in forms for question in form.questions}
    assert schema()["components"]["schemas"]["Answer"]["properties"].keys() == {"task", "revision", "replies", *fields}
