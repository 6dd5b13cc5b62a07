import numpy as np
import pytest
import torch

from annotation.protocol.methods import METHODS
from generation.method.directions import Cloud, find_directions


@pytest.fixture(scope="module")
def cloud():
    noise = torch.randn(5000, 6, generator=torch.Generator().manual_seed(0))
    means = noise * torch.tensor([1, 5, 0.1, 3, 2, 0.5]) + 40
    means[:, 0] += means[:, 1] / 10
    return Cloud.of(means)


def test_pca_is_centred_ranked_and_signed(cloud):
    means = cloud.means.double().numpy()
    _, values, components = np.linalg.svd(means - means.mean(axis=0), full_matrices=False)
    signs = np.sign(components[range(6), np.abs(components).argmax(axis=1)])
    found = find_directions("pca", cloud, 6, seed=0)
    assert found.numpy() == pytest.approx(components * signs[:, None], abs=1e-4)
    assert cloud.explained_by(found).numpy() == pytest.approx(values**2 / (values**2).sum(), abs=1e-5)


@pytest.mark.parametrize(("method", "axes"), [("coordinate", [1, 3, 4]), ("coordinate_low", [2, 5, 0])])
def test_coordinates_go_by_variance(cloud, method, axes):
    assert find_directions(method, cloud, 3, seed=0).tolist() == torch.eye(6)[axes].tolist()


@pytest.mark.parametrize("method", METHODS)
def test_directions_are_distinct_unit_vectors_that_follow_the_seed(cloud, method):
    found = find_directions(method, cloud, 4, seed=1)
    assert found.norm(dim=1).tolist() == pytest.approx([1] * 4)
    assert len(found.unique(dim=0)) == 4
    assert torch.equal(found, find_directions(method, cloud, 4, seed=1))
    if "random" in method:
        assert not torch.equal(found, find_directions(method, cloud, 4, seed=2))


def test_ica_finds_planted_sources_that_are_not_orthogonal():
    mixing = torch.tensor([[3.0, 1, 0, 0], [1, 2, 0, 0.5]])
    sources = torch.rand(8000, 2, generator=torch.Generator().manual_seed(0))
    found = find_directions("ica", Cloud.of(sources @ mixing), 2, seed=0)
    assert torch.cosine_similarity(found, mixing).tolist() == pytest.approx([1, 1], abs=0.002)


def test_a_wide_cloud_is_fitted_without_its_covariance(monkeypatch):
    means = torch.randn(30, 64, generator=torch.manual_seed(0)) * torch.linspace(1, 5, 64)
    whole = Cloud.of(means)
    monkeypatch.setattr("generation.method.directions.WIDE", 32)
    thin = Cloud.of(means)
    assert len(thin.components) == 30
    for method in ("pca", "coordinate"):
        vectors = find_directions(method, thin, 5, seed=0)
        assert vectors == pytest.approx(find_directions(method, whole, 5, seed=0), abs=1e-3)
        assert thin.explained_by(vectors) == pytest.approx(
            (means @ vectors.T).var(dim=0) / means.var(dim=0).sum(), abs=1e-5
        )
