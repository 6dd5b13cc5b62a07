"""The admin's pages for a new round. The form, an uploaded file and a copy all lead to one preview."""

from pathlib import Path
from typing import Any

import tomli_w
from django.contrib import messages
from django.core.files.uploadedfile import TemporaryUploadedFile
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotation.errors import Conflict, Refused
from annotation.lib.texts import open_text
from annotation.models import Round
from annotation.protocol.settings import MOST_STUDY_CHARACTERS
from annotation.protocol.sizing import Plan, describe_sizing
from annotation.protocol.study import Study, parse_study
from annotation.rounds.effort import describe_effort, expected_effort
from annotation.rounds.lifecycle import free_name, require_free_name
from annotation.views.access import admin_page, user_of
from generation.forms import ImportForm
from generation.importing import import_round
from generation.inputs import hub
from generation.inputs.checking import Checked, check_inputs
from generation.jobs.inputs_used import changed_files
from generation.jobs.planning import create_round, site_library
from generation.study_form import StudyForm


@admin_page
def new_round(request: HttpRequest) -> HttpResponse:
    upload = request.FILES.get("study_file")
    form = StudyForm(site_library(), request.POST if request.method == "POST" and not upload else None)
    try:
        if isinstance(upload, TemporaryUploadedFile):
            with open_text(Path(upload.temporary_file_path()), str(upload.name)) as file:
                return _preview(request, file.read(MOST_STUDY_CHARACTERS + 1), str(upload.name))
        if form.is_valid():
            checked = _check(form.study())
            return _preview(request, _as_toml(checked.study), checked=checked)
    except Refused as error:
        messages.error(request, str(error) if upload else form.in_its_words(error))
    context = {"form": form, "library": site_library()}
    return render(request, "generation/new_round.html", context, status=400 if request.method == "POST" else 200)


@admin_page
def copy_round(request: HttpRequest, round: Round) -> HttpResponse:
    if not round.is_generated:
        raise Conflict(f"{round.name} was imported. To copy it, export its tasks.jsonl and import that.")
    copy = round.study.changed(name=free_name(f"{round.name[:66]}-copy"))
    for source in changed_files(round, site_library(), with_models=False):  # a page cannot wait for gigabytes
        messages.warning(
            request, f"The copy would read this site's {source}, which is not the file that {round.name} read."
        )
    return _preview(request, _as_toml(copy))


@admin_page
def start_round(request: HttpRequest) -> HttpResponse:
    if request.method != "POST":
        return redirect("new-round")
    text = request.POST.get("study", "").replace("\r\n", "\n")
    if "start" in request.POST:
        try:
            study = parse_study(text, "The study")
            # A model that was typed in after the preview has not had its size shown.
            if request.POST.get("previewed", _sources(study)) == _sources(study):
                return redirect(create_round(study, actor=user_of(request).username))
            messages.warning(
                request, "The models have changed, so nothing has started. Check their size, and start again."
            )
        except Refused:
            pass  # the preview names the cause
    return _preview(request, text)


@admin_page
def upload_tasks(request: HttpRequest) -> HttpResponse:
    form = ImportForm(request.POST, request.FILES) if request.method == "POST" else ImportForm()
    if form.is_valid():
        upload = form.cleaned_data["tasks"]
        actor = user_of(request).username
        try:
            return redirect(
                import_round(form.rules(), Path(upload.temporary_file_path()), actor=actor, shown_name=upload.name)
            )
        except Refused as error:
            is_of_the_file = str(error).startswith(upload.name) or form.cleaned_data["more"]
            messages.error(request, str(error) if is_of_the_file else form.in_its_words(error))
    return render(request, "generation/import.html", {"form": form}, status=400 if request.method == "POST" else 200)


def _check(study: Study) -> Checked:
    study.check_size(study.task_count)
    require_free_name(study.name)
    return check_inputs(study, site_library())


def _preview(
    request: HttpRequest, text: str, origin: str = "The study", checked: Checked | None = None
) -> HttpResponse:
    context: dict[str, Any] = {"text": text[:MOST_STUDY_CHARACTERS]}
    try:
        checked = checked or _check(parse_study(text, origin))
    except Refused as error:
        messages.error(request, str(error))
        return render(request, "generation/preview.html", context, status=400)
    study = checked.study
    fewest, spare = divmod(checked.task_count * study.answers_per_task, study.annotators)
    context |= {
        "study": study,
        "checked": checked,
        "is_full": checked.task_count == study.task_count,
        "fewest": fewest + study.check_count,
        "most": fewest + study.check_count + bool(spare),
        "too_few_people": study.annotators < study.tasks_per_direction * study.answers_per_task,
        "effort": describe_effort(study, expected_effort(study, fewest + bool(spare))),
        "sizing": describe_sizing(Plan(study, checked.directions, study.tasks_per_direction, checked.sampled)),
        "previewed": _sources(study),
    }
    return render(request, "generation/preview.html", context)


def _sources(study: Study) -> str:
    return " ".join(entry.checkpoint for entry in study.models if entry.checkpoint.startswith(hub.PREFIX))


def _as_toml(study: Study) -> str:
    """The main settings of a settled study, and any others that are not at their defaults."""
    main = {"name", "methods", "directions", "tasks_per_direction", "annotators", "seed", "stop", "magnitude"}
    if study.continuations:
        main |= {"divergence", *study.defaults_for_continuations()}
    fields = study.model_dump(mode="json", include=main)
    fields |= study.model_dump(mode="json", exclude_defaults=True, exclude={"continuations"})
    return tomli_w.dumps(fields, multiline_strings=True)
