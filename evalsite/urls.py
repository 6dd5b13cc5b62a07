from importlib import import_module

from django.urls import path

from analysis import views as analysis
from annotation.urls import urlpatterns as annotation_urls
from evalsite import exploring, views
from evalsite.api import staff
from generation import views as generation

urlpatterns = [
    *annotation_urls,
    path("healthz", views.healthz),
    path("", views.rounds, name="rounds"),
    path("new/", generation.new_round, name="new-round"),
    path("new/start/", generation.start_round, name="start-round"),
    path("new/import/", generation.upload_tasks, name="import-round"),
    path("rounds/<name:name>/", views.overview, name="round"),
    path("rounds/<name:name>/copy/", generation.copy_round, name="copy-round"),
    path("rounds/<name:name>/actions/<slug:action>/", views.act, name="act"),
    path("rounds/<name:name>/explore/", exploring.explore, name="explore"),
    path("rounds/<name:name>/report/", analysis.report, name="report"),
    path("rounds/<name:name>/directions/", analysis.directions, name="directions"),
    path("rounds/<name:name>/directions/<int:pk>/", analysis.direction, name="direction"),
    path("rounds/<name:name>/exports/<str:filename>", analysis.export, name="export"),
    path("api/v1/schema/", lambda request: import_module("evalsite.api.schema").schema(request)),
    path("api/v1/rounds/", staff.Rounds.as_view()),
    path("api/v1/rounds/<name:name>/", staff.Progress.as_view()),
    path("api/v1/rounds/<name:name>/panel/", staff.Panel.as_view()),
    path("api/v1/rounds/<name:name>/invitations/", staff.Invitations.as_view()),
    path("api/v1/rounds/<name:name>/actions/<slug:action>/", staff.Action.as_view()),
    path("api/v1/rounds/<name:name>/tables/", staff.Tables.as_view()),
    path("api/v1/rounds/<name:name>/exports/<str:filename>", staff.Export.as_view()),
]

handler400 = "evalsite.failures.bad_request"
handler403 = "evalsite.failures.forbidden"
handler404 = "evalsite.failures.not_found"
handler500 = "evalsite.failures.server_error"
