import pytest

from annotation.errors import Invalid
from annotation.protocol.forms.form import Judgement
from annotation.protocol.rules import Rules

FORM = Rules(name="s").answer_form
EVERYTHING = {"category": "custom", "custom_category": " tense ", "reason": "other", "comment": "hm\r\nwell"}


@pytest.mark.parametrize(
    ("verdict", "kept"),
    [
        ("partial", ("custom", "tense", "other")),
        ("yes", ("custom", "tense", "")),
        ("no", ("", "", "")),
        ("not_coherent", ("", "", "")),
    ],
)
def test_follow_ups_that_the_verdict_hides_are_dropped(verdict, kept):
    assert FORM.read({"verdict": verdict, **EVERYTHING}) == Judgement(verdict, *kept, "hm\nwell")


@pytest.mark.parametrize(
    ("sent", "field"),
    [
        ({}, "verdict"),
        ({"verdict": "Banana"}, "verdict"),
        ({"verdict": ["yes"]}, "verdict"),
        ({"verdict": "yes"}, "category"),
        ({"verdict": "yes", "category": "fruit"}, "category"),
        ({"verdict": "yes", "category": "custom", "custom_category": "  "}, "custom_category"),
        ({"verdict": "partial", "category": "insert_word"}, "reason"),
        ({"verdict": "partial", "category": "insert_word", "reason": "other"}, "comment"),
        ({"verdict": "no", "comment": "x" * 2001}, "comment"),
        ({"verdict": "no", "comment": 5}, "comment"),
        ({"verdict": "no", "comment": "a\0b"}, "comment"),
        ({"verdict": "no", "comment": "\ud800"}, "comment"),
    ],
)
def test_an_invalid_answer_names_its_field(sent, field):
    with pytest.raises(Invalid) as caught:
        FORM.read(sent)
    assert list(caught.value.faults) == [field]


@pytest.mark.parametrize(
    ("sentences", "continuations", "label"),
    [(5, False, "Only in 1 or 2 sentences"), (3, True, "Only under 1 prompt"), (8, False, "Only in up to 4 sentences")],
)
def test_a_few_groups_are_never_most_of_them(sentences, continuations, label):
    form = Rules(name="trial", sentences_per_task=sentences, continuations=continuations).answer_form
    reasons = next(question for question in form.questions if question.field == "reason")
    assert reasons.options[1].label == label
