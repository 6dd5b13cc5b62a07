"""The report, the atlas and the downloads. pandas is imported late, so that serving annotators never loads it."""

import mimetypes

from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.http import content_disposition_header

from annotation.models import Round, User
from annotation.views.access import staff_page, user_of

DIRECTIONS_PER_PAGE = 100
MOST_QUERY_CHARACTERS = 200
TYPES = {"md": "text/markdown", "tex": "text/plain", "toml": "text/plain", "jsonl": "application/jsonl"}


@staff_page
def report(request: HttpRequest, round: Round) -> HttpResponse:
    from analysis.exports import Export
    from analysis.report.page import page_links, report_context

    export = Export(round, table2_models=request.GET.getlist("table2_model"))
    context = report_context(round, export.results, page_links(round))
    return render(request, "analysis/report.html", {**context, "results": export.results, "files": export.files})


@staff_page
def directions(request: HttpRequest, round: Round) -> HttpResponse:
    from analysis.formats.table import records
    from analysis.report import atlas
    from analysis.rows import direction_table, results_of

    results = results_of(round)
    options = atlas.filter_options(results)
    selects = {key: values for key in options if (values := list(filter(None, request.GET.getlist(key))))}
    if "counted" in request.GET:
        selects["counted"] = ["yes"]
    table = atlas.select_directions(direction_table(round.directions.all(), results), results, selects)
    table = atlas.search_directions(round, table, request.GET.get("q", "")[:MOST_QUERY_CHARACTERS])
    table = atlas.sort_directions(table, request.GET.get("sort", ""))
    page = Paginator(range(len(table)), DIRECTIONS_PER_PAGE).get_page(request.GET.get("page"))
    context = {
        "round": round,
        "page": page,
        "rows": atlas.with_names_given(round, records(table.iloc[list(page)])),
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
    from analysis.exports import Export

    names = request.GET.get("names", "").lower() in ("1", "true", "on")
    if names and not user.is_admin:
        raise PermissionDenied("Only an admin can export annotators' names.")
    files = Export(round, names, request.GET.getlist("table2_model"))
    if filename not in files.files:
        raise Http404(f"The files are: {', '.join(files.files)}.")
    if files.table2_models:
        files.results  # noqa: B018 - an unknown model must be refused before the stream begins
    kind = TYPES.get(filename.rsplit(".")[-1]) or mimetypes.guess_type(filename)[0] or "application/octet-stream"
    response = StreamingHttpResponse(
        files.content(filename), content_type=kind + "; charset=utf-8" * kind.startswith("text/")
    )
    if not ("inline" in request.GET and filename.endswith(".svg")):
        response["Content-Disposition"] = content_disposition_header(True, f"{round.name}-{filename}") or ""
    return response
