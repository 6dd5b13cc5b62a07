import csv

from playwright.sync_api import expect

from annotation.accounts import add_user, demo_admin_link, password_link
from annotation.links import crowd_link
from annotation.models import Round
from annotation.rounds.opening import open_round
from annotation.rounds.simulation import simulate
from generation.jobs import explorer
from generation.jobs.worker import run_waiting_jobs
from generation.models import Worker
from tests.support.rounds import (
    YES,
    answer_all,
    answer_next,
    assert_dealing_rules_hold,
    generated_round,
    opened_round,
    person,
    ready_round,
)
from tests.support.tasks import task_lines, write_lines


def click(page, *names):
    for name in names:
        page.get_by_role("button", name=name, exact=True).or_(page.get_by_role("link", name=name, exact=True)).click()


def test_from_an_empty_site_to_a_closed_round_with_a_leaver(new_page):
    page = new_page()
    main = page.get_by_role("main")
    page.goto(password_link(add_user("ada", "admin")))
    for field in page.locator("[type=password]").all():
        field.fill("long and rare")
    click(page, "Save and sign in")
    expect(main).to_contain_text("There are no rounds yet")

    click(page, "New round")
    page.get_by_text("Shape and strength of tasks").click()
    for label, value in {
        "Name": "pilot",
        "Directions": "2",
        "Annotators": "5",
        "Magnitude": "20",
        "Decoys": "0",
    }.items():
        page.get_by_label(label, exact=True).fill(value)
    expect(page.locator("#workload")).to_have_text("Up to 30 tasks, and 6 for each annotator.")
    click(page, "Preview")
    expect(main).to_contain_text("Each of 5 annotators gets 6 tasks")
    study = page.get_by_label("The study file")
    study.fill("corpus_sentences = 200\nmax_tokens = 20\n" + study.input_value())
    click(page, "Start generating")
    expect(main).to_contain_text("No worker is running")
    click(page, "Cancel", "Retry")
    expect(main).to_contain_text("Generating tasks")
    run_waiting_jobs()
    expect(main).to_contain_text("30 tasks are ready")

    click(page, "Instruction")
    page.get_by_label("Categories").fill("Tense: when it happens\nInserted word")
    click(page, "Save", "Overview", "Open the round")
    page.get_by_label("One person on each line").fill("Bo <i>Lee</i>, bo@example.org\nCy")
    click(page, "Give these names")
    with page.expect_download() as download:
        click(page, "Download the links")
    assert len(list(csv.DictReader(download.value.path().open()))) == 5

    round = Round.objects.get()
    answer_next(person(round), YES)
    click(page, "Bo <i>Lee</i>", "They have left", "Share among the others")
    expect(main).to_contain_text("5 need a newcomer")
    page.get_by_label("The newcomer's name").fill("Nia")
    click(page, "Add a newcomer")
    expect(main).to_contain_text("Nia has the free seat")
    answer_all(round, YES)
    click(page, "Overview", "Close the round")
    expect(main).to_contain_text("30 of 30 answers")
    assert_dealing_rules_hold(round)

    click(page, "Report")
    expect(main).not_to_contain_text("Provisional")
    page.get_by_role("link", name="1.00").first.click()
    expect(main).to_contain_text("2 directions")
    click(page, "captions · Random · 1")
    expect(main).to_contain_text("5 Yes, 0 Partially")


def test_an_upload_with_a_bad_line_is_refused_and_a_good_one_is_ready(new_page, tmp_path):
    page = new_page()
    page.goto(demo_admin_link())
    click(page, "Import tasks")
    page.get_by_label("Name", exact=True).fill("steering")
    for lines, outcome in (([{"model": "m"}], "mine.jsonl, line 1: method"), (task_lines(), "20 tasks are ready")):
        page.get_by_label("Tasks", exact=True).set_input_files(write_lines(tmp_path / "mine.jsonl", lines))
        click(page, "Import")
        expect(page.get_by_role("main")).to_contain_text(outcome)


def test_the_explorers_slider_is_in_its_address_and_staff_pages_are_accessible(new_page, violations):
    round, page = generated_round(), new_page()
    open_round(round, actor="test")
    answer_all(round, YES)
    Worker.objects.create(name="test")
    direction = round.directions.get(method="pca", number=1)
    explorer.versions_along(direction, "A man runs.", 0)
    run_waiting_jobs()
    page.goto(demo_admin_link())
    found = violations(page)
    click(page, "small")
    for tab in ("Overview", "Panel", "Report", "Atlas", "Explorer"):
        click(page, tab)
        page.wait_for_load_state()
        found += violations(page)
    page.get_by_label("Sentence").fill("A man runs.")
    click(page, "Decode")
    page.get_by_role("slider").fill("0")
    page.reload()
    expect(page.locator(".shown")).to_have_text("a man runs.")
    assert "#" not in page.url  # or the page could neither refresh itself nor send its form again
    expect(page.get_by_role("main")).not_to_contain_text("cannot reconstruct")
    explorer.versions_along(direction, "Квантовая теория поля", 0)
    run_waiting_jobs()
    page.get_by_label("Sentence").fill("Квантовая теория поля")
    click(page, "Decode")
    expect(page.get_by_role("main")).to_contain_text("cannot reconstruct")
    assert found + violations(page) == []


def test_the_report_answers_on_its_first_screen_and_one_switch_changes_the_reading(new_page, violations):
    lines = task_lines(models=("zebra", "otter", "lemur"), methods=("random", "coordinate", "pca"), directions=6)
    round = simulate(ready_round(lines, decoys=3), actor="test")
    page = new_page()
    page.set_viewport_size({"width": 1366, "height": 768})
    page.goto(demo_admin_link())
    click(page, round.name, "Report")
    figure = page.locator("figure:visible")
    expect(figure).to_contain_text("(Yes or Partially). Lines are 95% intervals. Dashed: Decoys")
    expect(figure).to_be_in_viewport(ratio=1)
    assert page.evaluate("() => document.documentElement.scrollHeight") <= 5 * 768
    page.get_by_label("Yes alone", exact=True).check()
    expect(figure).to_contain_text("(Yes alone)")
    expect(page.get_by_role("heading", name="Table 1")).to_contain_text("(Yes alone)")
    page.evaluate("() => document.querySelectorAll('details').forEach((fold) => (fold.open = true))")
    assert r"\label{tab:table1-yes-only}" in page.get_by_role("textbox", name="Table 1").first.input_value()
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    assert page.evaluate("() => document.documentElement.scrollWidth") == 360
    assert violations(page) == []


def test_an_admin_previews_the_journey_from_the_open_link_without_taking_a_seat(new_page):
    round = opened_round(consent="We store your answers.", crowd={"completion_code": "C1A2B3"})
    page = new_page()
    page.goto(demo_admin_link())
    page.goto(f"{crowd_link(round)}?PROLIFIC_PID=5f1a")
    page.get_by_role("button", name="I agree").click()
    page.get_by_role("link", name="Go to the tasks").first.click()
    expect(page.locator("h1")).to_contain_text("Task 1")
    page.get_by_role("radio", name="No").click()
    page.locator("button.primary").click()
    expect(page.locator("h1")).not_to_contain_text("Task 1")
    assert not round.annotators.exists()
