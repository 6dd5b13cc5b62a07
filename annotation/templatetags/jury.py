import secrets
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe

from annotation.protocol.alignment import versions_html
from annotation.protocol.forms import paper

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

register = template.Library()
LABELS = paper.OUTCOMES | paper.REASONS
register.filter(paper.method_label)


@register.simple_tag(takes_context=True)
def form_tokens(context: template.Context) -> SafeString:
    """For every staff form: against forgery, and against being carried out twice."""
    fields = '<input type="hidden" name="csrfmiddlewaretoken" value="{}"><input type="hidden" name="once" value="{}">'
    return format_html(fields, context["csrf_token"], secrets.token_hex(16))


@register.filter
def grid(sentences: Sequence[Sequence[str]], mark_changes: bool = True) -> SafeString:
    groups = "".join(versions_html(versions, mark_changes) for versions in sentences)
    return mark_safe(f'<div class="grid" translate="no">{groups}</div>')


@register.filter
def label(name: str) -> str:
    """Of a verdict or a reason. A round's own category may have the same name as one."""
    return LABELS.get(name, name)


@register.filter
def category_label(name: str) -> str:
    """Of one category, or of several that are tied."""
    return " / ".join(map(paper.category_label, name.split(" / ")))


@register.filter
def duration(seconds: float) -> str:
    return f"{max(1, round(seconds))} s" if seconds < 90 else f"{round(seconds / 60)} min"


@register.filter
def reading_label(name: str) -> str:
    return paper.READINGS[name]


@register.filter
def percent(share: float | None, decimals: int = 0) -> str:
    return f"{share:.{decimals}%}" if isinstance(share, int | float) and share == share else "\u2013"


@register.filter
def markdown(text: str, mark_changes: bool = True) -> SafeString:
    """Without HTML or images. A `versions` block, five lines to a sentence, is drawn like a task."""
    return mark_safe(_markdown().render(text, {"mark_changes": mark_changes}))


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt
    from markdown_it.renderer import RendererHTML

    def fence(renderer: RendererHTML, tokens: Any, index: int, options: Any, env: Any) -> str:
        sentences = [block.strip().splitlines() for block in tokens[index].content.split("\n\n")]
        if tokens[index].info.strip() == "versions" and all(len(lines) == len(paper.LEVELS) for lines in sentences):
            return grid(sentences, env["mark_changes"])
        return RendererHTML.fence(renderer, tokens, index, options, env)

    parser = MarkdownIt("js-default").disable("image")
    parser.add_render_rule("fence", fence)
    return parser
