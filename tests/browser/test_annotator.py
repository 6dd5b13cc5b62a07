import pytest
from playwright.sync_api import expect

from annotation.answering import standing_of
from annotation.links import personal_link
from annotation.models import Answer
from annotation.vocabulary import Judgement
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
        page.keyboard.press(key) if len(key) == 1 or key == "Enter" else page.keyboard.type(key)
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
    press(page, "2 t tense Enter f b12 Enter", "All done. Thank you!")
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
    press(page, "1 w c mine Enter", "Task 1 of 4")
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
    page.get_by_role("button", name="I agree").tap()
    page.get_by_role("link", name="Go to the tasks").first.tap()
    for _ in round.tasks.filter(kind="practice"):
        page.get_by_label("No", exact=False).first.tap()
        page.get_by_role("button", name="Send").tap()
        page.get_by_role("link", name="Carry on").tap()
    for number in (1, 2):
        expect(page.locator("h1")).to_have_text(f"Task {number} of 2")
        expect(page.get_by_label("Inserted word")).to_be_hidden()
        for choice in ("Partially", "Inserted word", "Several things"):
            page.get_by_role("radio", name=choice).tap()
        assert overflow(page)[0] <= 0
        page.get_by_role("button", name="Send").tap()
    expect(page.locator("h1")).to_have_text("All done. Thank you!")
    assert judgements()[-2:] == [Judgement("partial", "insert_word", reason="several_properties")] * 2


def test_right_to_left_text_runs_from_the_right_and_markup_stays_text(new_page):
    hebrew = ["כלב רץ", "כלב רץ מהר", "כלב קטן רץ מהר", "חתול קטן רץ מהר", "חתול קטן ישן"]
    sentences = [hebrew, ["<img src=x onerror=alert(1)>"] * 5, *[hebrew] * 3]
    round = opened_round([line | {"sentences": sentences} for line in task_lines()])
    page = start(new_page(), round)
    label, word = (page.locator(f".versions p {part}").first.bounding_box()["x"] for part in ("b", "span"))
    assert label > word > 600
    expect(page.locator(".versions").nth(1)).to_contain_text(standing_of(person(round)).task.sentences[1][0])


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
