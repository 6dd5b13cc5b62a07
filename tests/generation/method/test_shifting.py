from dataclasses import replace
from itertools import combinations

import torch
from hypothesis import given
from hypothesis import strategies as st

from annotation.protocol.shape import PAPER_SHAPE
from generation.method import shifting


class Ruler:
    """A one-dimensional decoder: sentence i changes each time its latent has moved `steps[i]`."""

    def __init__(self, steps):
        self.steps, self.calls = steps, 0
        self.pool = shifting.Pool(self, [f"{place}:0" for place in range(len(steps))], PAPER_SHAPE)

    def __call__(self, streams, latents):
        self.calls += len(streams)
        return [f"{place}:{int(z / self.steps[place])}" for (z,), place in zip(latents.tolist(), streams, strict=True)]


@given(st.lists(st.sampled_from("abcd"), min_size=5, max_size=5))
def test_the_filter_drops_exactly_the_sentences_with_three_identical_versions(five):
    def decode(_, latents):
        return [five[int(z) + 2] for (z,) in latents.tolist()]

    kept = not any(a == b == c for a, b, c in combinations(five, 3))
    pool = shifting.Pool(decode, [five[2]], PAPER_SHAPE)
    assert shifting.filtered_versions(pool, [0], torch.tensor([[2.0]])) == [five if kept else None]


def test_outer_levels_are_not_decoded_for_a_sentence_that_has_already_failed():
    ruler = Ruler([1, 100])
    found = shifting.filtered_versions(ruler.pool, [0, 1], torch.full((2, 1), 4.0))
    assert found == [["0:-4", "0:-2", "0:0", "0:2", "0:4"], None]
    assert ruler.calls == 4 + 2


@given(st.lists(st.floats(0.01, 60), min_size=60, max_size=60))
def test_the_magnitude_is_the_lowest_rung_that_three_quarters_pass(steps):
    ruler, spread = Ruler(steps), 1.5
    passing = [rung * spread for rung in shifting.LADDER if sum(rung * spread / 2 >= step for step in steps) >= 45]
    expected = (passing[0], True) if passing else (64 * spread, False)
    assert shifting.choose_magnitude(ruler.pool, range(60), torch.ones(20, 1), spread) == expected


def test_further_sentences_are_tried_only_where_they_are_needed():
    ruler = Ruler([1] * 3 + [10] * 22 + [1] * 75)
    strong, weak, dead = shifting.find_survivors(ruler.pool, torch.tensor([[20.0], [2], [0.1]]), first=20, most=95)
    assert [(found.tried, len(found.versions)) for found in (strong, weak, dead)] == [(20, 20), (30, 8), (95, 0)]


@given(st.integers(0, 12), st.integers(1, 7), st.integers(0, 99))
def test_a_task_has_five_different_survivors(count, tasks, seed):
    survivors = [[str(place)] * 5 for place in range(count)]
    drawn = shifting.draw_tasks(survivors, tasks, seed, PAPER_SHAPE)
    assert [len({versions[0] for versions in task}) for task in drawn] == ([5] * tasks if count >= 5 else [])


def test_choosing_a_magnitude_decodes_no_level_twice():
    ruler, asked = Ruler([1] * 60), []

    def decode(streams, latents):
        asked.append(latents.max().item())
        return ruler(streams, latents)

    assert shifting.choose_magnitude(replace(ruler.pool, write=decode), range(60), torch.ones(20, 1), 0.75) == (
        0.75 * 2**1.5,
        True,
    )
    assert len(asked) == len(set(asked)) == 5
