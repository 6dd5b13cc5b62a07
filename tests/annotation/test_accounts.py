import re

import pytest
from django.contrib.sessions.models import Session
from django.core.management import CommandError, call_command
from django.test import Client

from annotation.accounts import add_user, disable_user, password_link
from annotation.models import User
from tests.support.rounds import signed_in, words_of

pytestmark = pytest.mark.django_db
NEW_PASSWORD = dict.fromkeys(("new_password1", "new_password2"), "long and rare")


def status_with(token):
    return Client().get("/api/v1/rounds/", headers={"Authorization": f"Bearer {token}"}).status_code


def token_on_the_page(client):
    return re.search(r'readonly\s+value="(\w+)"', client.get("/account/").text)[1]


def test_the_token_on_the_account_page_works_until_it_is_replaced(admin):
    first = token_on_the_page(admin)
    assert status_with(first) == 200
    admin.post("/account/")
    assert (status_with(first), status_with(token_on_the_page(admin))) == (401, 200)


def test_a_new_password_link_never_changes_a_role(capsys):
    add_user("rui", "researcher")
    with pytest.raises(CommandError, match="--change-role"):
        call_command("add_user", "rui", "--role", "admin")
    call_command("add_user", "rui")
    assert ("/password/" in capsys.readouterr().out, User.objects.get().role) == (True, "researcher")
    call_command("add_user", "rui", "--change-role", "admin")
    assert User.objects.get().role == "admin"


def test_signing_out_ends_a_copy_of_the_session_and_no_other(admin):
    thief, elsewhere = Client(), signed_in("admin")
    thief.cookies["sessionid"] = key = admin.cookies["sessionid"].value
    assert (thief.get("/").status_code, Session.objects.filter(pk=key).exists()) == (200, False)
    admin.post("/sign-out/")
    assert (thief.get("/").status_code, elsewhere.get("/").status_code) == (302, 200)


def test_an_admin_adds_an_account_and_disables_it(admin):
    page = admin.post("/accounts/", {"action": "add", "name": "rui", "role": "researcher"}, follow=True)
    rui = Client()
    form = rui.get(re.search(r"/password/[\w-]+/[\w-]+/", page.text)[0], follow=True).redirect_chain[-1][0]
    assert "rui (researcher)" in words_of(rui.post(form, NEW_PASSWORD, follow=True))
    token = token_on_the_page(rui)
    page = admin.post("/accounts/", {"action": "disable", "name": "rui"}, follow=True)
    assert "rui researcher disabled" in words_of(page)
    assert (rui.get("/").status_code, status_with(token)) == (302, 401)


@pytest.mark.parametrize("action", ["disable", "role"])
def test_an_admin_cannot_shut_themselves_out(admin, action):
    response = admin.post("/accounts/", {"action": action, "name": "the-admin", "role": "researcher"})
    assert (response.status_code, admin.get("/accounts/").status_code) == (400, 200)


def test_a_refused_account_keeps_its_name(admin):
    assert 'value="two words"' in admin.post("/accounts/", {"action": "add", "name": "two words", "role": "admin"}).text


def test_changing_ones_password_needs_the_old_one_and_ends_other_sessions():
    user = add_user("the-researcher", "researcher")
    user.set_password("the old one")
    user.save()
    here, elsewhere = signed_in("researcher"), signed_in("researcher")
    assert here.post("/account/password/", {"old_password": "a guess", **NEW_PASSWORD}).status_code == 400
    assert here.post("/account/password/", {"old_password": "the old one", **NEW_PASSWORD}).status_code == 302
    assert (here.get("/").status_code, elsewhere.get("/").status_code) == (200, 302)
    assert User.objects.get().check_password("long and rare")


def sign_in(password):
    return Client().post("/sign-in/", {"username": "ada", "password": password}).status_code


@pytest.fixture
def used_link():
    link = password_link(add_user("ada", "admin"))
    browser = Client()
    browser.post(browser.get(link, follow=True).redirect_chain[-1][0], NEW_PASSWORD)
    return link


def test_a_password_link_works_once(used_link):
    assert sign_in("long and rare") == 302
    assert "has been used" in Client().get(used_link, follow=True).text


def test_eight_wrong_passwords_lock_a_name_until_it_gets_a_new_link(used_link):
    assert [sign_in("guess") for _ in range(8)] == [200] * 7 + [429]
    assert sign_in("long and rare") == 429
    add_user("ada", None)
    assert sign_in("long and rare") == 302


def test_a_disabled_account_cannot_sign_in(used_link):
    disable_user("ada")
    assert sign_in("long and rare") == 200
