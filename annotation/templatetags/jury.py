import math
import secrets
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from django import template
from django.utils.safestring import SafeString, mark_safe

from annotation.lib import phrases, words
from annotation.lib.macros import macros_of
from annotation.models import Answer, Task
from annotation.protocol import alignment, methods
from annotation.protocol.forms import concept, paper
from annotation.protocol.forms.labels import label
from annotation.protocol.rules import Rules
from annotation.protocol.shape import Shape, in_words

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

register = template.Library()
register.filter(methods.method_label)
register.filter(in_words)
register.filter(phrases.file_size)
register.filter(words.direction_of)
register.filter(label)


class Look(NamedTuple):
    is_aligned: bool
    in_columns: bool
    marks_changes: bool
    shows_levels: bool


@register.inclusion_tag("form_tokens.html", takes_context=True)
def form_tokens(context: template.Context) -> dict[str, str]:
    """For every staff form: against forgery, and against being carried out twice."""
    return {"once": secrets.token_hex(16)}


@register.simple_tag
def counted(number: int, singular: str, plural: str = "") -> str:
    return phrases.counted(number, singular, plural)


register.simple_tag(phrases.span)


@register.simple_tag
def grid(
    sentences: Sequence[Sequence[str]],
    rules: Rules,
    prompts: Sequence[str] | None = None,
    *,
    for_staff: bool = False,
    in_columns: bool = True,
) -> SafeString:
    """Staff see levels, and the changes in sentences. On the concept form, annotators see neither."""
    is_blind = rules.asks_concept and not for_staff
    marks = not is_blind and (rules.mark_changes or (for_staff and not prompts))
    look = Look(marks or not (prompts or is_blind), in_columns, marks, not is_blind)
    groups = []
    for index, versions in enumerate(sentences):
        prompt = prompts[index] if prompts else None
        groups.append(_draw_group(tuple(versions), rules.shape, prompt, look))
    return mark_safe(macros_of("grid").grid(groups))


@lru_cache(maxsize=64)  # a direction's tasks share many of their sentences
def _draw_group(versions: tuple[str, ...], shape: Shape, prompt: str | None, look: Look) -> str:
    group = alignment.lay_out(versions, shape, prompt, aligned=look.is_aligned, in_columns=look.in_columns)
    return macros_of("grid").group(group, look.marks_changes, look.shows_levels)


@register.simple_tag
def example(row: dict[str, Any], rules: Rules) -> SafeString:
    return grid([row["example"]], rules, None if row["prompt"] is None else [row["prompt"]], for_staff=True)


@register.simple_tag
def votes(*counts: int) -> SafeString:
    return mark_safe(macros_of("table").votes(counts))


@register.simple_tag
def changes(unshifted: str, version: str, rules: Rules) -> SafeString:
    cells = [alignment.Cell(version)] if rules.continuations else alignment.changes(unshifted, version)
    return mark_safe(macros_of("grid").words(cells, True))


@register.filter
def first_line(task: Task, rules: Rules) -> str:
    """To know a task by."""
    line = task.shown[0][0] if rules.asks_concept else rules.shape.unshifted(task.sentences[0])
    return f"{task.prompts[0]} {line}" if task.prompts else line


@register.filter
def replies(given: dict[str, int | str], rules: Rules) -> list[tuple[str, str]]:
    """Each of the study's own questions that has a reply, and that reply in words."""
    return [
        (question.text, question.shown(given[question.name])) for question in rules.questions if question.name in given
    ]


@register.filter
def outcome(answer: Answer, task: Task) -> str:
    return concept.outcome_of(answer.choice, task.turned)


@register.filter
def reason_label(name: str, rules: Rules) -> str:
    form = rules.answer_form
    return form.reasons[name] if isinstance(form, paper.PaperForm) else name


@register.filter
def category_label(name: str) -> str:
    """Of one category, or of several that are tied."""
    return " / ".join(map(paper.category_label, name.split(" / ")))


@register.filter
def summary(answer: Answer) -> str:
    """Its verdict and its category."""
    category = answer.custom_category or paper.category_label(answer.category)
    return ", ".join(filter(None, [label(answer.given), category]))


@register.filter
def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, round(seconds))} s"
    return f"{round(seconds / 60)} min"


@register.filter
def reading_label(name: str) -> str:
    return paper.READINGS[name]


@register.filter
def percent(share: float | None, decimals: int = 0) -> str:
    if not isinstance(share, int | float) or math.isnan(share):
        return "\u2013"
    return f"{share:.{decimals}%}"


@register.filter
def markdown(text: str, rules: Rules) -> SafeString:
    """Without HTML or images. A `versions` block is drawn like a task: a line for each level, after any prompt."""
    return mark_safe(_markdown().render(text, {"rules": rules}))


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt
    from markdown_it.renderer import RendererHTML

    def fence(renderer: RendererHTML, tokens: Any, index: int, options: Any, env: Any) -> str:
        rules = env["rules"]
        blocks = [block.strip().splitlines() for block in tokens[index].content.split("\n\n")]
        extra_lines = {len(lines) - len(rules.shape.levels) for lines in blocks}
        if tokens[index].info.strip() == "versions":
            if extra_lines == {0}:
                return grid(blocks, rules)
            if extra_lines == {1}:
                return grid([lines[1:] for lines in blocks], rules, [lines[0] for lines in blocks])
        return RendererHTML.fence(renderer, tokens, index, options, env)

    parser = MarkdownIt("js-default").disable("image")
    parser.add_render_rule("fence", fence)
    return parser
