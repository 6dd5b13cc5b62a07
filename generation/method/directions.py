"""The methods that find directions in a cloud of texts' latent vectors or activations."""

from dataclasses import dataclass

import torch
from torch import Tensor

ICA_STEPS = 200
WIDE = 1024


@dataclass(frozen=True)
class Cloud:
    means: Tensor  # (sentences, latent)
    centre: Tensor
    axis_variances: Tensor
    variances: Tensor  # of the principal components, largest first
    components: Tensor  # a row each

    @classmethod
    def of(cls, means: Tensor) -> "Cloud":
        centre = means.mean(dim=0)
        count, width = means.shape
        if count < width and width > WIDE:  # the covariance would be far larger than the cloud
            centred = (means - centre).double() / (count - 1) ** 0.5
            variances, mixtures = torch.linalg.eigh(centred @ centred.T)
            components = torch.nn.functional.normalize(mixtures.T @ centred, dim=1)
            axis_variances = centred.square().sum(dim=0)
        else:
            covariance = torch.zeros(width, width, dtype=torch.float64)
            for chunk in means.split(4096):
                centred = (chunk - centre).double()
                covariance.addmm_(centred.T, centred, alpha=1 / (count - 1))
            variances, columns = torch.linalg.eigh(covariance)
            components = columns.T
            axis_variances = covariance.diagonal().clone()
        return cls(means, centre, axis_variances, variances.flip(0).clamp(min=0), _signed(components.flip(0)))

    def cumulative_shares(self) -> list[float]:
        """Of the total variance, for the first principal components."""
        return (self.variances.cumsum(0) / self.variances.sum()).round(decimals=5).tolist()

    def explained_by(self, vectors: Tensor) -> Tensor:
        """Each unit vector's share of the total variance."""
        return (vectors.double() @ self.components.T).square() @ self.variances / self.variances.sum()


def find_directions(method: str, cloud: Cloud, count: int, seed: int) -> Tensor:
    """(count, latent) unit vectors, the best first."""
    size = len(cloud.centre)
    generator = torch.Generator().manual_seed(seed)
    by_variance = cloud.axis_variances.argsort(descending=True, stable=True)
    match method:
        case "pca":
            vectors = cloud.components[:count]
        case "ica":
            vectors = _independent_components(cloud, count, generator)
        case "random":
            vectors = torch.randn(count, size, generator=generator)
        case "coordinate":
            vectors = _axes(by_variance[:count], size)
        case "coordinate_low":
            vectors = _axes(by_variance.flip(0)[:count], size)
        case "coordinate_random":
            vectors = _axes(torch.randperm(size, generator=generator)[:count], size)
        case _:
            raise ValueError(f"unknown method {method!r}")
    return torch.nn.functional.normalize(vectors, dim=1).float()


def _axes(indices: Tensor, size: int) -> Tensor:
    return torch.nn.functional.one_hot(indices, size).float()


def _independent_components(cloud: Cloud, count: int, generator: torch.Generator) -> Tensor:
    """FastICA within the leading principal components. A direction is the shift that raises one source alone."""
    basis = cloud.components[:count]
    scales = cloud.variances[:count].sqrt().clamp(min=1e-9)
    white = (cloud.means @ basis.T.float() - cloud.centre @ basis.T.float()).double() / scales
    rotation = _nearest_rotation(torch.randn(count, count, generator=generator, dtype=torch.float64))
    for _ in range(ICA_STEPS):
        bent = (white @ rotation.T).tanh()
        slopes = (1 - bent.square()).mean(dim=0)
        previous = rotation
        rotation = _nearest_rotation(bent.T @ white / len(white) - slopes[:, None] * rotation)
        if (previous * rotation).sum(dim=1).abs().min() > 1 - 1e-6:
            break
    mixing = (rotation * scales) @ basis
    return _signed(mixing[mixing.norm(dim=1).argsort(descending=True)])


def _nearest_rotation(matrix: Tensor) -> Tensor:
    left, _, right = torch.linalg.svd(matrix)
    return left @ right


def _signed(vectors: Tensor) -> Tensor:
    """With the largest entry positive, so that a rerun gives the same signs."""
    return vectors * vectors.gather(1, vectors.abs().argmax(dim=1, keepdim=True)).sign()
