import math
import secrets
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from django import template
from django.utils.safestring import SafeString, mark_safe

from annotation.lib import phrases
from annotation.lib.macros import macros_of
from annotation.models import Answer
from annotation.protocol import alignment, methods
from annotation.protocol.forms import paper
from annotation.protocol.rules import Rules
from annotation.protocol.shape import in_words

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

register = template.Library()
register.filter(methods.method_label)
register.filter(in_words)
LABELS = paper.OUTCOMES | paper.REASONS


@register.inclusion_tag("form_tokens.html", takes_context=True)
def form_tokens(context: template.Context) -> dict[str, str]:
    """For every staff form: against forgery, and against being carried out twice."""
    return {"once": secrets.token_hex(16)}


@register.simple_tag
def counted(number: int, singular: str, plural: str = "") -> str:
    return phrases.counted(number, singular, plural)


@register.simple_tag
def grid(sentences: Sequence[Sequence[str]], rules: Rules, *, always_mark: bool = False) -> SafeString:
    groups = [alignment.lay_out(versions, rules.shape) for versions in sentences]
    return mark_safe(macros_of("grid").grid(groups, always_mark or rules.mark_changes))


@register.simple_tag
def changes(unshifted: str, version: str) -> SafeString:
    return mark_safe(macros_of("grid").words(alignment.changes(unshifted, version), True))


@register.filter
def first_unshifted(sentences: Sequence[Sequence[str]], rules: Rules) -> str:
    return rules.shape.unshifted(sentences[0])


@register.filter
def label(name: str) -> str:
    """Of a verdict or a reason. A round's own category may have the same name as one."""
    return LABELS.get(name, name)


@register.filter
def category_label(name: str) -> str:
    """Of one category, or of several that are tied."""
    return " / ".join(map(paper.category_label, name.split(" / ")))


@register.filter
def summary(answer: Answer) -> str:
    """Its verdict and its category."""
    category = answer.custom_category or paper.category_label(answer.category)
    return ", ".join(filter(None, [label(answer.verdict), category]))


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
    """Without HTML or images. A `versions` block, with a line for each level of each sentence, is drawn like a task."""
    return mark_safe(_markdown().render(text, {"rules": rules}))


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt
    from markdown_it.renderer import RendererHTML

    def fence(renderer: RendererHTML, tokens: Any, index: int, options: Any, env: Any) -> str:
        rules = env["rules"]
        sentences = [block.strip().splitlines() for block in tokens[index].content.split("\n\n")]
        has_shape = all(len(lines) == len(rules.shape.levels) for lines in sentences)
        if tokens[index].info.strip() == "versions" and has_shape:
            return grid(sentences, rules)
        return RendererHTML.fence(renderer, tokens, index, options, env)

    parser = MarkdownIt("js-default").disable("image")
    parser.add_render_rule("fence", fence)
    return parser
