import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotation.errors import Refused
from annotation.protocol.rules import KnownTask, Rules
from annotation.protocol.settings import parse
from annotation.protocol.shape import Shape
from annotation.templatetags.jury import markdown
from tests.support.rounds import browser_of, exported, generated_round, opened_round, person, ready_round
from tests.support.tasks import shaped_lines

levels = st.sets(st.integers(-5, 5).filter(bool), min_size=1, max_size=6).map(lambda others: sorted({0, *others}))


@pytest.mark.parametrize(
    ("versions", "passes"),
    [
        ("ab", True),
        ("aa", False),
        ("aab", False),
        ("aabb", True),
        ("aaab", False),
        ("aaabcde", True),
        ("aaaabcd", False),
    ],
)
def test_the_filter_drops_a_sentence_with_more_than_half_of_its_versions_alike(versions, passes):
    assert Shape(tuple(range(len(versions))), 1).passes_filter(versions) == passes


@given(levels, st.integers(1, 8), st.booleans(), st.sampled_from(["paper", "concept"]))
def test_the_instruction_and_the_practice_follow_any_shape(levels, sentences, continuations, form):
    rules = Rules(name="s", levels=levels, sentences_per_task=sentences, form=form).settled(continuations=continuations)
    practice = [KnownTask(**task) for task in rules.answer_form.practice]
    assert len(practice) >= 2
    rules.changed(practice_tasks=practice).settled(continuations=continuations)  # they pass for the round's own
    text = rules.answer_form.instruction
    assert "<pre>" not in markdown(text, rules)  # each example is drawn like a task
    assert set(re.findall(r"\*\*([−+]?\d)\*\*", text)) == (set(rules.shape.labels) if form == "paper" else set())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"levels": [1, 2]}, "levels: must be 2 to 7 rising whole numbers that include 0"),
        ({"levels": [0, 2, 1]}, "levels: must be"),
        ({"sentences_per_task": 9}, "sentences_per_task"),
        ({"sentences_per_task": 2, "decoys": 1}, "decoys: they need at least 3"),
        ({"form": "concept", "decoys": 1}, "random directions are its control"),
        ({"form": "concept", "stop": "lead"}, "no stop rule"),
        ({"concepts": ["a"]}, "only for form"),
    ],
)
def test_settings_that_do_not_fit_together_are_named(settings, message):
    with pytest.raises(Refused, match=message):
        parse(Rules, {"name": "s", **settings})


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("sentences", "versions", "levels"), [(1, 3, None), (4, 3, [0, 1, 2]), (8, 2, [-1, 0]), (3, 7, None)]
)
def test_an_import_takes_its_shape_from_its_file(sentences, versions, levels):
    round = opened_round(
        shaped_lines(sentences, versions), attention_checks=1, practice=True, **({"levels": levels} if levels else {})
    )
    shape = Shape(tuple(levels or range(-(versions // 2), versions // 2 + 1)), sentences)
    assert round.rules.shape == shape
    assert all(shape.holds(task.sentences) for task in round.tasks.all())
    assert re.findall("<b>(.*?) </b>", browser_of(person(round)).get("/judge/trial/").text) == shape.labels * sentences
    assert ready_round(map(json.loads, exported(round, "tasks.jsonl").splitlines()), name="again").rules.shape == shape


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (
            lambda lines: lines[2]["sentences"][1].pop(),
            {},
            "line 3: sentences: sentence 2 has 2 versions, and the first has 3",
        ),
        (
            lambda lines: lines[2]["sentences"].pop(),
            {},
            "line 3: this task has 3 sentences of 3 versions, and the first has 4",
        ),
        (lambda lines: lines[2].update(prompts=list("abcd")), {}, "line 3: either all tasks have `prompts` or none"),
        (
            lambda lines: [row.pop() for line in lines for row in line["sentences"]],
            {},
            "Say which is unshifted with `levels`",
        ),
        (lambda lines: None, {"levels": [0, 1]}, "levels: there are 2, but"),
        (lambda lines: lines[0].update(levels=[-1, 0, 1]), {"levels": [0, 1, 2]}, "levels: the study has"),
        (
            lambda lines: None,
            {"check_tasks": [{"sentences": [["a"] * 5] * 5, "expected": ["no"]}]},
            r"check_tasks\[1\]: it has 5",
        ),
    ],
    ids=range(7),
)
def test_a_ragged_import_is_refused_in_plain_words(change, settings, message):
    lines = list(shaped_lines(4, 3))
    change(lines)
    with pytest.raises(Refused, match=message):
        ready_round(lines, **settings)


@pytest.mark.django_db
def test_a_one_sided_round_is_generated_and_described_as_it_is():
    round = generated_round(levels=[0, 1, 3], sentences_per_task=2, magnitude="auto")
    middles = round.pools.get().middles
    assert round.tasks.count() == 20
    assert all(
        len(set(versions)) == 3 and versions[0] in middles for task in round.tasks.all() for versions in task.sentences
    )
    methods = exported(round, "methods.md")
    assert "by 0, m/3 and m along each direction" in methods
    assert "when two of its versions were identical. Each direction got 5 tasks of two surviving sentences" in methods
