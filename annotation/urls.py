from django.urls import path, register_converter
from django.urls.converters import StringConverter

from annotation.api import annotators
from annotation.protocol.rules import ROUND_NAME
from annotation.views import accounts, joining, judging, previewing, staffing, wording


class NameConverter(StringConverter):
    regex = ROUND_NAME


register_converter(NameConverter, "name")

urlpatterns = [
    path("api/v1/rounds/<name:name>/answers/", annotators.Answers.as_view()),
    path("api/v1/rounds/<name:name>/next/", annotators.NextTask.as_view()),
    path("api/v1/rounds/<name:name>/form/", annotators.TheForm.as_view()),
    path("api/v1/rounds/<name:name>/consent/", annotators.Consent.as_view()),
    path("judge/<name:name>/tasks/<slug:key>/", judging.task, name="judge-task"),
    path("judge/<name:name>/", judging.next_task, name="judge"),
    path("judge/<name:name>/instruction/", judging.instruction, name="instruction"),
    path("judge/<name:name>/consent/", judging.consent, name="consent"),
    path("judge/<name:name>/present/", judging.present),
    path("judge/<name:name>/answers/", judging.answers, name="judge-answers"),
    path("judge/<name:name>/back/", judging.back, name="judge-back"),
    path("join/<secret>/", joining.join, name="join"),
    path("crowd/<secret>/", joining.join_crowd, name="join-crowd"),
    path("sign-in/", accounts.sign_in, name="sign-in"),
    path("sign-out/", accounts.sign_out, name="sign-out"),
    path("enter/<secret>/", accounts.enter, name="enter"),
    path("password/<uidb64>/<token>/", accounts.set_password, name="set-password"),
    path("account/", accounts.account, name="account"),
    path("account/password/", accounts.change_password, name="change-password"),
    path("accounts/", accounts.accounts, name="accounts"),
    path("rounds/<name:name>/panel/", staffing.panel, name="panel"),
    path("rounds/<name:name>/panel/<int:number>/", staffing.person, name="person"),
    path("rounds/<name:name>/preview/", previewing.journey, name="preview-journey"),
    path("rounds/<name:name>/links.csv", staffing.links, name="links"),
    path("rounds/<name:name>/instruction/", wording.wording, name="wording"),
]
