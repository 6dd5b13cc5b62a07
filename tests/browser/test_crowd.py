import pytest
from playwright.sync_api import expect

from annotation.links import crowd_link
from tests.support.browser import tap
from tests.support.rounds import opened_round


@pytest.mark.parametrize("has_script", [True, False])
def test_a_participant_declines_then_consents_and_works_through_to_the_code(new_page, has_script):
    round = opened_round(consent="We store your answers.", crowd={"completion_code": "C1A2B3"})
    page = new_page(width=390, height=700, has_touch=True, java_script_enabled=has_script)
    requests = []
    page.on("request", lambda request: requests.append(request))
    page.goto(f"{crowd_link(round)}?PROLIFIC_PID=5f1a")
    tap(page.get_by_role("button", name="I do not agree"))
    expect(page.locator("h1")).to_have_text("You are not taking part")
    assert not round.annotators.exists()

    tap(page.get_by_role("link", name="read the consent page again"))
    tap(page.get_by_role("button", name="I agree"))
    tap(page.get_by_role("link", name="Go to the tasks").first)
    for number in range(1, 5):
        expect(page.locator("h1")).to_have_text(f"Task {number} of 4")
        tap(page.get_by_role("radio", name="No"))
        tap(page.locator("button.primary"))
    expect(page.locator(".code")).to_have_text("C1A2B3")
    assert "cc=C1A2B3" in page.get_by_role("link", name="Go back to the platform").get_attribute("href")
    assert not any("/crowd/" in request.headers.get("referer", "") for request in requests)
