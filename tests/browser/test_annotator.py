import pytest
from playwright.sync_api import expect

from annotation.answers.submitting import standing_of
from annotation.links import personal_link
from annotation.models import Answer
from annotation.protocol.forms.form import Judgement
from tests.support.browser import tap
from tests.support.rounds import opened_round, person
from tests.support.tasks import task_lines


def start(page, round):
    page.goto(personal_link(person(round)))
    page.get_by_role("link", name="Go to the tasks").first.click()
    expect(page.locator("h1")).to_contain_text("1")
    page.wait_for_load_state()
    return page


def press(page, keys, then):
    for key in keys.split():
        page.keyboard.press(key) if len(key) == 1 or key.endswith("Enter") else page.keyboard.type(key)
    expect(page.locator("h1")).to_have_text(then)
    page.wait_for_load_state()


def judgements():
    return [answer.judgement for answer in Answer.objects.order_by("pk")]


def overflow(page):
    return page.evaluate("[document.body.scrollWidth - innerWidth, document.body.scrollHeight - innerHeight]")


def test_arrows_scroll_after_a_choice_and_change_it_only_after_tabbing(new_page):
    page = start(new_page(height=500), opened_round())
    for choose in (lambda: page.keyboard.press("3"), page.get_by_role("radio", name="No").click):
        choose()
        before = page.evaluate("scrollY")
        page.keyboard.press("ArrowDown")
        assert (page.locator("[name=verdict]:checked").input_value(), page.evaluate("scrollY")) == ("no", before + 40)
        for key in ("Tab", "Shift+Tab", "ArrowDown"):
            page.keyboard.press(key)
        assert page.locator("[name=verdict]:checked").input_value() == "not_coherent"


def test_a_whole_queue_by_keyboard(new_page):
    page = new_page()
    page.goto(personal_link(person(opened_round())))
    press(page, "Enter", "Task 1 of 4")
    press(page, "3 Enter", "Task 2 of 4")
    press(page, "1 e Enter", "Task 3 of 4")
    press(page, "h", "Instruction")
    press(page, "Enter", "Task 3 of 4")
    press(page, "2 Enter", "Task 3 of 4")
    expect(page.get_by_role("alert")).to_have_text("Choose a category. Choose a reason.")
    press(page, "q s Enter", "Task 4 of 4")
    press(page, "b", "Your answer to task 3")
    press(page, "4 Enter", "Task 4 of 4")
    press(page, "2 t tense Enter f b12 Control+Enter", "All done. Thank you!")
    assert judgements() == [
        Judgement("no"),
        Judgement("yes", "insert_word"),
        Judgement("not_coherent"),
        Judgement("partial", "custom", "tense", "other", "b12"),
    ]
    assert Answer.objects.get(verdict="not_coherent").history[0]["reason"] == "few_sentences"


def test_25_lines_and_the_whole_form_fit_a_laptop_with_their_words_in_line(new_page):
    page, weights = new_page(), []
    start(page, opened_round())
    page.on("response", lambda response: weights.append(len(response.body())))
    page.route("**/*", lambda route: route.continue_())  # which turns the cache off
    page.reload()
    assert 10_000 < sum(weights) <= 100_000
    press(page, "2 t", "Task 1 of 4")
    expect(page.locator(".versions p")).to_have_count(25)
    expect(page.get_by_role("radio")).to_have_count(13)
    assert max(overflow(page)) <= 0
    verb = page.locator(".versions").first.locator("p > span:nth-of-type(3)")
    assert len({cell.bounding_box()["x"] for cell in verb.all()}) == 1
    expect(page.locator("mark").first).to_have_css("text-decoration-line", "underline")


def test_a_dropped_connection_a_reload_and_an_expired_session_lose_nothing(new_page):
    round = opened_round()
    page = start(new_page(), round)
    page.context.set_offline(True)
    press(page, "1 w c mine Control+Enter", "Task 1 of 4")
    expect(page.get_by_role("alert")).to_contain_text("The connection failed")
    page.context.set_offline(False)
    page.reload()
    expect(page.get_by_label("Word-level property")).to_be_checked()
    page.context.clear_cookies()
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Open your link again")
    page.context.new_page().goto(personal_link(person(round)))
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("h1")).to_have_text("Task 2 of 4")
    assert judgements() == [Judgement("yes", "changes_object_properties", comment="mine")]


@pytest.mark.parametrize("script", [True, False])
def test_a_journey_on_a_phone(new_page, script):
    page = new_page(390, 780, has_touch=True, is_mobile=True, java_script_enabled=script, color_scheme="dark")
    round = opened_round(task_lines(directions=1), consent="May we **keep** your answers?", practice=True)
    page.goto(personal_link(person(round)))
    tap(page.get_by_role("button", name="I agree"))
    tap(page.get_by_role("link", name="Go to the tasks").first)
    for _ in round.tasks.filter(kind="practice"):
        tap(page.get_by_label("No", exact=False).first)
        tap(page.get_by_role("button", name="Send"))
        tap(page.get_by_role("link", name="Carry on"))
    for number in (1, 2):
        expect(page.locator("h1")).to_have_text(f"Task {number} of 2")
        expect(page.get_by_label("Inserted word")).to_be_hidden()
        for choice in ("Partially", "Inserted word", "Several things"):
            tap(page.get_by_role("radio", name=choice))
        assert overflow(page)[0] <= 0
        tap(page.get_by_role("button", name="Send"))
    expect(page.locator("h1")).to_have_text("All done. Thank you!")
    assert judgements()[-2:] == [Judgement("partial", "insert_word", reason="several_properties")] * 2


def test_right_to_left_text_runs_from_the_right_and_markup_stays_text(new_page):
    hebrew = ["כלב רץ", "כלב רץ מהר", "כלב קטן רץ מהר", "חתול קטן רץ מהר", "חתול קטן ישן"]
    sentences = [hebrew, ["<img src=x onerror=alert(1)>"] * 5, *[hebrew] * 3]
    round = opened_round([line | {"sentences": sentences} for line in task_lines()])
    page = start(new_page(), round)
    label, word = (page.locator(f".versions p {part}").first.bounding_box()["x"] for part in ("b", "span"))
    assert label > word > 600
    expect(page.locator(".versions").nth(1)).to_contain_text(standing_of(person(round)).task.shown[1][0])


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_no_page_has_an_accessibility_violation(new_page, violations, scheme):
    page = new_page(color_scheme=scheme)
    page.goto(personal_link(person(opened_round(task_lines(directions=1)))))
    found = violations(page)
    for keys, then in [
        ("Enter", "Task 1 of 2"),
        ("2 t", "Task 1 of 2"),
        ("mine Enter a Enter", "Task 2 of 2"),
        ("3 Enter", "All done. Thank you!"),
    ]:
        press(page, keys, then)
        found += violations(page)
    page.get_by_role("link", name="See my answers").click()
    expect(page.locator("h1")).to_have_text("My answers")
    assert found + violations(page) == []


def chosen(page):
    return [radio.input_value() for radio in page.locator(":checked").all()]


def test_an_unsaved_change_never_passes_for_the_saved_answer(new_page):
    page = start(new_page(), opened_round())
    press(page, "1 e Enter", "Task 2 of 4")
    press(page, "b", "Your answer to task 1")
    press(page, "3", "Your answer to task 1")
    expect(page.locator("#saved")).to_contain_text("Your change is not saved", use_inner_text=True)
    press(page, "n", "Task 2 of 4")
    press(page, "b", "Your answer to task 1")
    assert chosen(page) == ["yes", "insert_word"]


def test_a_draft_returns_after_a_change_elsewhere_is_saved(new_page):
    page = start(new_page(), opened_round())
    press(page, "3 Enter", "Task 2 of 4")
    press(page, "1 e b", "Your answer to task 1")
    press(page, "4 Enter", "Task 2 of 4")
    expect(page.get_by_role("status")).to_have_text("Your change is saved.")
    assert chosen(page) == ["yes", "insert_word"]


def test_the_form_is_visibly_locked_while_it_is_sent(new_page):
    page, held = start(new_page(), opened_round()), []
    page.route("**/tasks/*/", lambda route: held.append(route))
    press(page, "3 Enter 4 Enter", "Task 1 of 4")
    expect(page.get_by_role("button")).to_contain_text("Sending…")
    expect(page.get_by_label("Incorrect text")).to_be_disabled()
    assert (chosen(page), len(held)) == (["no"], 1)
    held[0].continue_()
    expect(page.locator("h1")).to_have_text("Task 2 of 4")


def test_enter_makes_a_new_line_in_the_comment(new_page):
    page = start(new_page(), opened_round())
    press(page, "3 c one Enter two Control+Enter", "Task 2 of 4")
    assert judgements() == [Judgement("no", comment="one\ntwo")]


def test_the_enter_that_confirms_a_word_sends_nothing(new_page):
    page = start(new_page(), opened_round())
    press(page, "1 t word", "Task 1 of 4")
    page.locator(".own").dispatch_event("keydown", {"key": "Enter", "keyCode": 229})
    expect(page.get_by_role("button")).to_contain_text("Send Enter")
    assert judgements() == []


def test_a_tab_never_changes_hands_silently(new_page):
    round = opened_round()
    page = start(new_page(), round)
    expect(page.locator(".who")).to_have_text("Answering as annotator-01")
    page.context.new_page().goto(personal_link(person(round, 2)))
    page.reload()
    expect(page.locator("h1")).to_contain_text("Someone else's link")
    page.get_by_role("button", name="Carry on as annotator-02").click()
    expect(page.locator(".who")).to_have_text("Answering as annotator-02")
    expect(start(page, round).locator(".who")).to_have_text("Answering as annotator-01")


def test_a_double_click_on_send_leaves_the_next_task_alone(new_page):
    page = start(new_page(), opened_round())
    page.keyboard.press("3")
    page.get_by_role("button").dblclick(delay=120)
    expect(page.locator("h1")).to_have_text("Task 2 of 4")
    page.wait_for_load_state("networkidle")
    expect(page.locator("#problem")).to_be_empty()


def test_sending_needs_no_recent_browser(new_page):
    page = new_page()
    page.add_init_script("delete AbortSignal.timeout")
    press(start(page, opened_round()), "3 Enter", "Task 2 of 4")


def test_with_eight_categories_their_hints_and_send_are_in_view(new_page):
    categories = [{"name": f"Kind {number}", "hint": f"a hint for number {number}"} for number in range(8)]
    page = start(new_page(), opened_round(categories=categories))
    page.keyboard.press("2")
    for shown in (page.get_by_text("a hint for number 7"), page.get_by_role("button")):
        expect(shown).to_be_in_viewport(ratio=1)
    page.keyboard.press("q")
    expect(page.get_by_text("Another reason")).to_be_in_viewport(ratio=1)


def test_on_a_phone_the_feedback_is_in_view(new_page):
    page = start(new_page(390, 780, has_touch=True, is_mobile=True), opened_round(practice=True))
    tap(page.get_by_role("radio", name="No"))
    tap(page.get_by_role("button", name="Send"))
    expect(page.get_by_text("You chose")).to_be_in_viewport(ratio=1)


@pytest.mark.parametrize("script", [True, False])
def test_on_a_tiny_screen_a_refusal_leads_to_its_question_and_covers_nothing(new_page, script):
    page = start(new_page(180, 320, has_touch=True, java_script_enabled=script), opened_round())
    tap(page.get_by_role("radio", name="Partially"))
    tap(page.get_by_role("button", name="Send"))
    fault = page.locator(".fault").first
    expect(fault).to_have_text("Choose a category.")
    expect(fault if script else page.locator(".above-task")).to_be_in_viewport()
    tap(page.get_by_role("radio", name="Inserted word"))
    expect(fault).to_be_hidden()


def test_a_change_whose_reply_is_lost_is_not_called_unsaved(new_page):
    page = start(new_page(), opened_round())
    press(page, "3 Enter", "Task 2 of 4")
    press(page, "b", "Your answer to task 1")
    page.route("**/tasks/*/", lambda route: route.abort())
    press(page, "4 Enter", "Your answer to task 1")
    expect(page.locator("#saved")).to_have_text("Your change may or may not have arrived. Send what you mean to stand.")


def test_a_draft_outlives_its_tab_by_a_day(new_page):
    round = opened_round()
    page = start(new_page(), round)
    press(page, "1 e", "Task 1 of 4")
    assert chosen(start(page.context.new_page(), round)) == ["yes", "insert_word"]
    page.add_init_script("const now = Date.now; Date.now = () => now() + 25 * 3600 * 1000")
    page.reload()
    assert (chosen(page), page.evaluate("localStorage.length")) == ([], 0)
