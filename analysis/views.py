"""The report, the atlas and the downloads. pandas is imported late, so that serving annotators never loads it."""

import mimetypes
from typing import TYPE_CHECKING

from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.http import content_disposition_header

from annotation.errors import Refused
from annotation.models import Round, User
from annotation.rounds.lifecycle import find_round
from annotation.views.access import staff_page, user_of

if TYPE_CHECKING:
    from analysis.result_files import ResultFiles

MOST_JOINED = 50
DIRECTIONS_PER_PAGE = 100
MOST_QUERY_CHARACTERS = 200
TYPES = {"md": "text/markdown", "tex": "text/plain", "toml": "text/plain", "jsonl": "application/jsonl"}


@staff_page
def report(request: HttpRequest, round: Round) -> HttpResponse:
    from analysis.report.page import page_links, report_context

    files = _files_of(request, round)
    context = report_context(files.rounds, files.results, page_links(files.rounds))
    others = Round.objects.filter(simulated=round.simulated).exclude(pk=round.pk).exclude(state=Round.State.GENERATING)
    context |= {
        "results": files.results,
        "files": files.files,
        "other_rounds": others.order_by("name").values_list("name", flat=True),
        "joined": [other.name for other in files.rounds[1:]],
    }
    return render(request, "analysis/report.html", context)


def _files_of(request: HttpRequest, round: Round, *, names: bool = False) -> "ResultFiles":
    from analysis.exports import Export
    from analysis.joint_export import JointExport

    table2_models = request.GET.getlist("table2_model")
    others = sorted(set(request.GET.getlist("with")) - {round.name})
    if len(others) >= MOST_JOINED:
        raise Refused(f"At most {MOST_JOINED} rounds can be read as one study here.")
    if others:
        return JointExport([round, *map(find_round, others)], names, table2_models)
    return Export(round, names, table2_models)


@staff_page
def directions(request: HttpRequest, round: Round) -> HttpResponse:
    from analysis.formats.table import records
    from analysis.report import atlas
    from analysis.rows import direction_table, results_of

    results = results_of(round)
    options = atlas.filter_options(results)
    selects = {key: values for key in options if (values := list(filter(None, request.GET.getlist(key))))}
    if numbers := request.GET.getlist("direction"):
        selects["direction"] = numbers
    if "counted" in request.GET:
        selects["counted"] = ["yes"]
    table = atlas.select_directions(direction_table(round.directions.all(), results), results, selects)
    table = atlas.search_directions(round, table, request.GET.get("q", "")[:MOST_QUERY_CHARACTERS])
    table = atlas.sort_directions(table, request.GET.get("sort", ""))
    page = Paginator(range(len(table)), DIRECTIONS_PER_PAGE).get_page(request.GET.get("page"))
    context = {
        "round": round,
        "page": page,
        "rows": atlas.with_examples(atlas.with_names_given(round, records(table.iloc[list(page)]))),
        "sort": request.GET.get("sort", ""),
        "filters": [(key, values, selects.get(key, [])) for key, values in options.items()],
    }
    return render(request, "analysis/directions.html", context)


@staff_page
def direction(request: HttpRequest, round: Round, pk: int) -> HttpResponse:
    from analysis.report.atlas import dossiers, one_direction

    found = get_object_or_404(round.directions, pk=pk)
    return render(request, "analysis/direction.html", {"round": round, "row": dossiers(round, one_direction(found))[0]})


@staff_page
def export(request: HttpRequest, round: Round, filename: str) -> StreamingHttpResponse:
    return download(request, user_of(request), round, filename)


def download(request: HttpRequest, user: User, round: Round, filename: str) -> StreamingHttpResponse:
    names = request.GET.get("names", "").lower() in ("1", "true", "on")
    if names and not user.is_admin:
        raise PermissionDenied("Only an admin can export annotators' names.")
    files = _files_of(request, round, names=names)
    if not files.has(filename):
        raise Http404(f"The files are: {', '.join(files.files)}.")
    if files.table2_models or len(files.rounds) > 1:
        # An unknown model, or rounds that do not join, must be refused before the stream begins.
        files.results  # noqa: B018
    kind = TYPES.get(filename.rsplit(".")[-1]) or mimetypes.guess_type(filename)[0] or "application/octet-stream"
    response = StreamingHttpResponse(
        files.content(filename), content_type=kind + "; charset=utf-8" * kind.startswith("text/")
    )
    study = round.name if len(files.rounds) == 1 else f"{round.name}-and-{len(files.rounds) - 1}-more"
    response["Content-Disposition"] = content_disposition_header(True, f"{study}-{filename}") or ""
    return response
