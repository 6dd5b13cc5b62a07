import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotation.protocol.shape import PAPER_SHAPE
from generation.method.describing import summarise

WORDS = [f"w{number}" for number in range(60)]


def describe(sentences):
    return summarise([sentences], PAPER_SHAPE)[0].description


def degenerate_share(sentences, **options):
    return summarise([sentences], PAPER_SHAPE, **options)[0].degenerate


def noisy(chance, count=20):
    """Each version swaps, adds and drops words at random, the outer ones more than the inner."""

    def shaken(words, times):
        words = list(words)
        for _ in range(times):
            place = chance.randrange(len(words))
            words[place : place + chance.randint(0, 2)] = chance.choices(WORDS, k=chance.randint(0, 2))
        return " ".join(words)

    middles = [chance.choices(WORDS, k=10) for _ in range(count)]
    return [[shaken(middle, abs(level)) for level in range(-2, 3)] for middle in middles]


def test_a_planted_swap_is_found_through_noise():
    starts = ["a man is", "a man is", "a man is", "two men are", "two men are"]
    planted = [[f"{start} {text}" for start, text in zip(starts, row, strict=True)] for row in noisy(random.Random(0))]
    assert describe(planted) == "+ are, men, two; − a, is, man"


@pytest.mark.parametrize(("order", "claim"), [(1, "longer by 4.0 words"), (-1, "shorter by 4.0 words")])
def test_a_planted_change_of_length_is_found(order, claim):
    chance = random.Random(0)
    sentences = [chance.choices(WORDS, k=9) for _ in range(10)]
    assert describe([[" ".join(words[:length]) for length in range(5, 10)][::order] for words in sentences]) == claim


def test_noise_is_hardly_ever_described():
    assert sum(bool(describe(noisy(random.Random(seed)))) for seed in range(200)) <= 200 * 0.05


def test_one_sentence_repeated_across_tasks_is_one_piece_of_evidence():
    assert describe([["a", "a", "a", "a b", "a b"]] * 25) == ""


def test_degenerate_versions_are_counted():
    assert (
        degenerate_share([["", "a b a b a b", "the the the", "a dog dog dog ran off now", "a dog and a cat"]]) == 0.75
    )


@pytest.mark.parametrize(
    ("shifted", "in_a_sentence", "in_a_continuation"),
    [
        ("one dog is is running past the gate.", 1, 1),
        ("one dog runs past a of gates.", 1, 1),
        ("one dog runs past the gate of.", 1, 0),
        ("one dog runs past the", 1, 0),
        ("two cats sleep.", 0, 0),
        ("one dog ran 1.1 km in the U.S.A. for 1,000,000 cats.", 0, 0),
    ],
)
def test_a_flaw_counts_where_the_unshifted_version_lacks_it(shifted, in_a_sentence, in_a_continuation):
    group = [shifted, shifted, "one dog runs.", shifted, shifted]
    assert degenerate_share([group]) == in_a_sentence
    assert degenerate_share([group], are_cut=True) == in_a_continuation
    assert degenerate_share([[shifted] * 5]) == 0


TEXTS = st.lists(st.sampled_from(["a", "The", "dog", "of", "ran.", "猫が", "…", " ", "x-y"]), max_size=5).map(" ".join)


@given(st.lists(st.lists(st.lists(TEXTS, min_size=5, max_size=5), max_size=9), max_size=4))
def test_a_direction_is_summarised_alike_alone_and_among_others(directions):
    alone = [summarise([sentences], PAPER_SHAPE)[0] for sentences in directions]
    assert summarise(directions, PAPER_SHAPE) == alone


def test_each_of_many_directions_gets_its_own_summary():
    directions = [[[f"w{row}", "x", "y", "z", f"w{row} own{number}"] for row in range(25)] for number in range(200)]
    for number, summary in enumerate(summarise(directions, PAPER_SHAPE)):
        assert f"+ own{number}, z;" in summary.description
