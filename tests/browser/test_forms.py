import pytest
from playwright.sync_api import expect

from annotation.links import personal_link
from annotation.models import Answer
from annotation.protocol.own_questions import READY_MADE
from tests.support.browser import tap
from tests.support.rounds import opened_round, person
from tests.support.tasks import shaped_lines

pytestmark = pytest.mark.django_db(transaction=True)
PHONE = {"width": 360, "height": 740, "has_touch": True, "is_mobile": True}
ORDINARY = "a woman in a green coat carries two heavy bags across the square at dawn"


def at_first_task(new_page, lines, viewport=None, **rules):
    page = new_page(**viewport or {})
    page.goto(personal_link(person(opened_round(lines, annotators=1, **rules))))
    page.get_by_role("link", name="Go to the tasks").first.click()
    expect(page.locator("h1")).to_contain_text("Task 1 of")
    return page


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def is_wider_than_its_screen(page):
    return page.evaluate(
        "[document.documentElement, document.querySelector('.grid')].some(box => box.scrollWidth > box.clientWidth)"
    )


def test_own_questions_by_keyboard(new_page, violations):
    page = at_first_task(new_page, shaped_lines(4, 5, prompts=True), questions=list(READY_MADE.values()))
    expect(page.get_by_label("What changes, from")).to_be_hidden()
    press(page, "1", "e", "8")
    page.keyboard.type("5 cats")
    assert violations(page) == []
    press(page, "Enter", "7", "Enter")  # the first moves on to the scale, which still lacks its reply
    expect(page.locator("h1")).to_contain_text("Task 2 of")
    assert Answer.objects.get().replies == {"fluency": 3, "change": "5 cats"}
    press(page, "3", "Enter")
    expect(page.get_by_role("alert")).to_contain_text("How fluent is the worst line?")


def test_questions_that_must_share_keys_are_answered_in_order(new_page):
    questions = [{"name": name, "text": f"{name}?", "scale": list("abcdefghi")} for name in ("one", "two", "three")]
    page = at_first_task(new_page, shaped_lines(1, 3), questions=questions)
    press(page, "3", "5", "g", "7", "Enter")
    expect(page.locator("h1")).to_contain_text("Task 2 of")
    assert Answer.objects.get().replies == {"one": 1, "two": 2, "three": 3}


def test_the_concept_form_takes_two_keys(new_page, violations):
    page = at_first_task(new_page, shaped_lines(4, 3, prompts=True, concepts=True), form="concept")
    expect(page.locator(".concept")).to_contain_text("The concept: concept")
    assert violations(page) == []
    press(page, "2", "Enter")
    expect(page.locator("h1")).to_contain_text("Task 2 of")
    assert Answer.objects.get().choice == "last"


@pytest.mark.parametrize(("form", "choice"), [("paper", "No"), ("concept", "The top")])
def test_each_form_on_a_phone(new_page, form, choice):
    page = at_first_task(
        new_page, shaped_lines(4, 3, prompts=True, concepts=True), PHONE, form=form, questions=[READY_MADE["fluency"]]
    )
    assert not is_wider_than_its_screen(page)
    for name in (choice, "Awkward"):
        tap(page.get_by_role("radio", name=name, exact=True))
    tap(page.get_by_role("button", name="Send"))
    expect(page.locator("h1")).to_contain_text("Task 2 of")
    assert Answer.objects.get().replies == {"fluency": 2}


@pytest.mark.parametrize(
    ("sentences", "versions", "form"), [(8, 3, "paper"), (8, 3, "concept"), (3, 7, "paper"), (5, 5, "concept")]
)
def test_any_shape_of_at_most_25_lines_fits_a_laptop(new_page, sentences, versions, form):
    grid = [[f"{ORDINARY} {'again ' * (column % 3)}" for column in range(versions)]] * sentences
    lines = [line | {"sentences": grid} for line in shaped_lines(1, 3, concepts=True)]
    page = at_first_task(new_page, lines, form=form)
    assert page.evaluate("document.documentElement.scrollHeight") <= 768


def test_text_shows_as_it_was_written(new_page):
    endings = "12345"
    grid = [
        [f"if a:\n    b{end}" for end in endings],
        ["猫" * 90 + end for end in endings],
        ["https://example.org/" + "W" * 110 + end for end in endings],
    ]
    page = at_first_task(new_page, [line | {"sentences": grid} for line in shaped_lines(1, 3)])
    assert page.locator(".rest").first.inner_text() == "if a:\n    b1"
    assert not is_wider_than_its_screen(page)
