"""The instructions and practice tasks that come with the forms, fitted to a round's shape."""

import tomllib
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from annotation.lib.phrases import listed
from annotation.protocol.shape import PAPER_SHAPE, Shape, counted_in_words

TEXTS = Path(__file__).with_name("texts")
WRITTEN_LEVELS = len(PAPER_SHAPE.levels)  # that examples and practice have in their files


def instruction(name: str, shape: Shape, *, continuations: bool, **more: Any) -> str:
    environment = Environment(
        loader=FileSystemLoader(TEXTS),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["example"] = partial(_example, shape)
    return environment.get_template(f"{name}.md").render(
        shape=shape,
        continuations=continuations,
        unit="prompt" if continuations else "sentence",
        several=shape.sentences > 1,
        counted=counted_in_words,
        dial=_dial(shape),
        **more,
    )


def practice(form: str, shape: Shape, *, continuations: bool) -> list[dict[str, Any]]:
    """The fields of each task that suits this form and shape."""
    file = TEXTS / ("continuations.toml" if continuations else "sentences.toml")
    tasks = []
    for written in tomllib.loads(file.read_text(encoding="utf-8"))["tasks"]:
        if form not in written or shape.sentences < written.get("fewest_sentences", 1):
            continue
        groups = written["sentences"][: shape.sentences]
        task = {"sentences": [_fitted(versions, shape, written.get("by_level", False)) for versions in groups]}
        if continuations:
            task["prompts"] = written["prompts"][: shape.sentences]
        tasks.append(task | written[form])
    return tasks


def _fitted(versions: Sequence[str], shape: Shape, by_level: bool) -> list[str]:
    """Five versions as the shape's: from end to end, or with the middle one at level 0."""
    if by_level:
        steps = [
            (level > 0) - (level < 0) if 2 * abs(level) <= shape.reach else 2 * level // abs(level)
            for level in shape.levels
        ]
        return [versions[PAPER_SHAPE.zero + step] for step in steps]
    last = len(shape.levels) - 1
    return [versions[round(index * (WRITTEN_LEVELS - 1) / last)] for index in range(last + 1)]


def _example(shape: Shape, text: str, by_level: bool = False) -> str:
    groups = []
    for block in text.strip().split("\n\n"):
        lines = block.splitlines()
        prompt = lines[:-WRITTEN_LEVELS]
        groups.append("\n".join([*prompt, *_fitted(lines[-WRITTEN_LEVELS:], shape, by_level)]))
    return "```versions\n" + "\n\n".join(groups) + "\n```\n"


def _dial(shape: Shape) -> str:
    """What the labels of the shifted versions mean."""
    above = [f"**{label}**" for label in shape.labels[shape.zero + 1 :]]
    below = [f"**{label}**" for label in reversed(shape.labels[: shape.zero])]
    first = above or below
    subject = f"Version {first[0]} has" if len(first) == 1 else f"Versions {listed(first)} have"
    way = " one way" if above and below else ""
    degree = ", a little and then more" if len(first) > 1 else ""
    if not (above and below):
        return f"{subject} the dial turned{degree}."
    return (
        f"{subject} the dial turned{way}{degree}; {listed(below)} {'has' if len(below) == 1 else 'have'} it turned "
        "the other way."
    )
