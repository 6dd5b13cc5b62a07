"""Drawing a form's questions. The stylesheet and the script learn from the markup what follows from each choice."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from django.template.loader import render_to_string

from annotation.errors import Invalid, Refused
from annotation.protocol.forms.form import Condition, Form, Option, Question


@dataclass
class DrawnOption:
    option: Option
    is_chosen: bool
    opens: list[int]  # the numbers of the follow-ups that it asks for
    needs: str  # the text that it makes necessary, if any


@dataclass
class DrawnQuestion:
    question: Question
    number: int
    value: str
    options: list[DrawnOption]
    fault: str
    # The follow-ups of a follow-up, which must go out of sight with it.
    inside: list["DrawnQuestion"] = field(default_factory=list)


def draw_questions(form: Form, values: Mapping[str, Any], refusal: Refused | None = None) -> str:
    if not values:
        return _draw_blank(form)
    return _draw(form, values, refusal.faults if isinstance(refusal, Invalid) else {})


@lru_cache(maxsize=32)
def _draw_blank(form: Form) -> str:
    return _draw(form, {}, {})


def _draw(form: Form, values: Mapping[str, Any], faults: Mapping[str, str]) -> str:
    by_field: dict[str, DrawnQuestion] = {}
    outermost = []
    for number, question in enumerate(form.questions):
        value = str(values.get(question.field, ""))
        options = [_draw_option(option, question, value, form.questions) for option in question.options]
        drawn = DrawnQuestion(question, number, value, options, faults.get(question.field, ""))
        by_field[question.field] = drawn
        parent = by_field[question.asked_if.field] if question.asked_if else None
        if parent and parent.question.asked_if:
            parent.inside.append(drawn)
        else:
            outermost.append(drawn)
    return render_to_string(form.template, {"questions": outermost})


def _draw_option(option: Option, owner: Question, value: str, questions: Sequence[Question]) -> DrawnOption:
    def meets(condition: Condition | None) -> bool:
        return bool(condition and condition.holds({owner.field: option.value}))

    opens = [number for number, question in enumerate(questions) if meets(question.asked_if)]
    needs = next((question.field for question in questions if meets(question.needed_if)), "")
    return DrawnOption(option, option.value == value, opens, needs)
