"""The explorer's page, which joins a worker's decodings with the panel's answers."""

import re
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from annotation.errors import Refused
from annotation.models import Direction, Round
from annotation.views.access import staff_page, user_of
from generation.jobs import explorer

WAIT_SECONDS = 3
MOST_REMARKS = 20


@staff_page
def explore(request: HttpRequest, round: Round) -> HttpResponse:
    from analysis.formats.table import records
    from analysis.report.atlas import one_direction, remarks_on, with_names_given

    direction = _asked_direction(request, round)
    sentence = request.GET.get("sentence", "")
    example = _example(direction)
    context: dict[str, Any] = {
        "round": round,
        "direction": direction,
        "row": with_names_given(round, records(one_direction(direction)))[0],
        "comments": remarks_on(direction, MOST_REMARKS),
        "sentence": sentence or example,
        "example": example,
    }
    if sentence.strip():
        context |= _decode(direction, sentence, for_admin=user_of(request).is_admin)
    return render(request, "evalsite/explore.html", context)


def _asked_direction(request: HttpRequest, round: Round) -> Direction:
    explorer.require_vectors(round)
    study = round.study
    model = request.GET.get("model") or study.model_names[0]
    method = request.GET.get("method") or ("pca" if "pca" in study.methods else study.methods[0])
    number = request.GET.get("direction") or "1"
    return explorer.find_direction(round, model, method, int(number) if re.fullmatch(r"[0-9]{1,8}", number) else 0)


def _example(direction: Direction) -> str:
    task = direction.tasks.order_by("number").first()
    if task is None:
        return ""
    return task.prompts[0] if task.prompts else direction.round.rules.shape.unshifted(task.sentences[0])


def _decode(direction: Direction, sentence: str, *, for_admin: bool) -> dict[str, Any]:
    try:
        versions = explorer.versions_along(direction, sentence, WAIT_SECONDS)
    except explorer.DecodingFailed as error:
        return {"problem": str(error) if for_admin else "The worker could not decode this. An admin can see why."}
    except Refused as error:
        return {"problem": str(error)}
    if versions is None:
        return {"waiting": True}
    by_stop = dict(zip(explorer.stops(direction.round.rules.shape), versions, strict=True))
    return {
        "stops": [(stop, explorer.stop_label(stop), version) for stop, version in by_stop.items()],
        "unshifted": by_stop[0],
        "is_misread": not direction.round.rules.continuations and _letters(by_stop[0]) != _letters(sentence),
        "furthest": max(by_stop),
        "step": min(stop for stop in by_stop if stop > 0),
    }


def _letters(text: str) -> str:
    """A tokenizer may change case, spaces and punctuation without losing the sentence."""
    return "".join(filter(str.isalnum, text.casefold()))
