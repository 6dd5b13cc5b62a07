import pytest

from annotation.errors import Refused
from annotation.lib.names import find_clash, name_key
from annotation.lib.redaction import Redactor
from annotation.protocol.rules import Rules
from annotation.protocol.settings import parse, parse_toml


@pytest.mark.parametrize("names", [("Custom category", "custom_category"), ("Coordinate-Low", "coordinate low")])
def test_letter_case_and_separators_make_no_second_name(names):
    assert name_key(names[0]) == name_key(names[1])


@pytest.mark.parametrize(
    "names", [("steer 4", "steer -4"), ("007", "7"), ("1.0", "1"), ("-tense", "tense"), ("a-", "a")]
)
def test_signs_and_digits_make_another_name(names):
    assert find_clash(names) is None


@pytest.mark.parametrize("categories", [["Tense", "Tense."], ["Tense", "tense"], ["custom."]])
def test_a_study_cannot_have_names_that_its_export_would_confuse(categories):
    with pytest.raises(Refused, match="categories: has both"):
        parse(Rules, {"name": "s", "categories": categories})


def test_a_name_may_be_spelt_with_joiners():
    name = "نیم\u200cفاصله"
    assert parse(Rules, {"name": "s", "categories": [name]}).categories[0].name == name


@pytest.mark.parametrize("name", ["\u200c", "a\nb", "a\u202eb", " "])
def test_a_name_must_be_one_visible_line(name):
    with pytest.raises(Refused, match="visible text"):
        parse(Rules, {"name": "s", "categories": [name]})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a." * 100_000 + "b = 1", "key of more than 50 parts"),
        ("[" + '"a b" . ' * 900 + "b]", "key of more than 50 parts"),
        ("seed = " + "9" * 5000, "thousands of digits"),
        ("name = 's'\nseed = 0x" + "f" * 5000, "seed: must be less than"),
    ],
    ids=range(4),
)
def test_an_absurd_study_is_refused_by_its_cause(text, message):
    with pytest.raises(Refused, match=message):
        parse(Rules, parse_toml(text, "study"))


def test_a_name_takes_the_rest_of_its_email_address_with_it():
    redact = Redactor({"ada": "[organiser]"})
    assert redact("Ask ada@uni.example.org, or ada.b@example.org.") == "Ask [organiser], or [organiser]."
