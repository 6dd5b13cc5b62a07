import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency, chisquare

from generation.method.sampling import group_shape, sample_nucleus, stream_keys


def draw(chances, top_p, count, seed=0, step=0):
    groups, size = group_shape(len(chances))
    rows = torch.nn.functional.pad(chances, (0, groups * size - len(chances))).view(1, groups, size).repeat(count, 1, 1)
    return sample_nucleus(rows, top_p, stream_keys(seed, torch.arange(count)), step)


def nucleus_by_definition(chances, top_p):
    ranked, order = chances.double().sort(descending=True)
    kept = torch.zeros_like(ranked).scatter(0, order, ranked * (ranked.cumsum(0) - ranked <= top_p))
    return kept / kept.sum()


def distribution(seed, size=300, sharpness=2):
    return (sharpness * torch.randn(size, generator=torch.Generator().manual_seed(seed))).softmax(0)


@pytest.mark.parametrize("top_p", [0.3, 0.9, 0.97])
def test_draws_follow_the_definition(top_p):
    chances = distribution(1)
    expected, counts = nucleus_by_definition(chances, top_p), draw(chances, top_p, 60_000).bincount(minlength=300)
    assert (counts > 0).tolist() == (expected > 0).tolist()
    assert chisquare(counts[expected > 0], 60_000 * expected[expected > 0].numpy()).pvalue > 0.001


@given(st.integers(0, 1000), st.integers(1, 700), st.floats(0.01, 0.99))
def test_no_draw_leaves_the_nucleus(seed, size, top_p):
    chances = distribution(seed, size)
    assert (nucleus_by_definition(chances, top_p + 1e-6)[draw(chances, top_p, 50, seed)] > 0).all()


def test_nearly_equal_distributions_nearly_always_give_the_same_token():
    chances = distribution(2)
    nearby = (chances.log() + 0.05 * torch.randn(300, generator=torch.Generator().manual_seed(3))).softmax(0)
    distance = (nucleus_by_definition(chances, 0.9) - nucleus_by_definition(nearby, 0.9)).abs().sum() / 2
    changed = (draw(chances, 0.9, 20_000) != draw(nearby, 0.9, 20_000)).float().mean()
    assert 0.02 < distance < 0.04
    assert changed < 2 * distance


@pytest.mark.parametrize("other", [{"seed": 1}, {"step": 1}])
def test_seeds_and_steps_are_independent(other):
    chances = torch.full((4,), 0.25)
    pairs = 4 * draw(chances, 1, 20_000) + draw(chances, 1, 20_000, **other)
    assert chi2_contingency(pairs.bincount().view(4, 4)).pvalue > 0.001
