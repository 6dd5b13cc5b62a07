"""The admin's page for a round's instruction and categories."""

import hashlib
import re

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.errors import Conflict, Refused
from annotation.models import Round
from annotation.protocol.forms.paper import category_label
from annotation.protocol.rules import Category, Wording
from annotation.protocol.settings import parse
from annotation.rounds.lifecycle import edit_wording
from annotation.views.access import admin_page, user_of


@admin_page
def wording(request: HttpRequest, round: Round) -> HttpResponse:
    stored = {"instruction": round.instruction, "categories": "\n".join(map(_category_line, round.rules.categories))}
    version = hashlib.sha256(repr(stored).encode()).hexdigest()
    if request.method != "POST":
        return render(request, "annotation/wording.html", {"round": round, "version": version, **stored})
    typed = {field: request.POST.get(field, "").replace("\r\n", "\n") for field in stored}
    try:
        if typed != stored and request.POST.get("version", version) != version:
            raise Conflict("The wording has been changed since you opened this page. Save again to replace it.")
        categories = [_read_category(line, round) for line in typed["categories"].splitlines() if line.strip()]
        edit_wording(round, parse(Wording, {**typed, "categories": categories}), actor=user_of(request).username)
    except Refused as error:
        messages.error(request, str(error))
        context = {"round": round, "version": version, "refused": True, **typed}
        return render(request, "annotation/wording.html", context, status=error.status)
    messages.success(request, "Saved.")
    return redirect("wording", round.name)


def _category_line(category: Category) -> str:
    name = category_label(category.name)
    if ":" in name:
        name = f'"{name}"'
    return " ".join(f"{name}: {category.hint}".split()).removesuffix(":")


def _read_category(line: str, round: Round) -> dict[str, str]:
    """`Name: hint`. A name with a colon is one that the round has, or stands in quotation marks."""
    line = line.strip()
    for category in round.rules.categories:
        if line == _category_line(category):
            return category.model_dump()
    with_colons = sorted((name for name in round.rules.category_names if ":" in name), key=len, reverse=True)
    name = "|".join([r'"[^"]*:[^"]*"', *map(re.escape, with_colons), "[^:]*"])
    parts = re.fullmatch(rf"({name})\s*(?::(.*))?", line)
    assert parts
    return {"name": parts[1].strip('"') if ":" in parts[1] else parts[1], "hint": (parts[2] or "").strip()}
