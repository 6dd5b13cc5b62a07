"""Muon (Jordan et al., 2024): momentum whose update is orthogonalised.

torch's own always iterates in bfloat16, which takes longer than the rest of a step on a CPU that only emulates it.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[nn.Parameter], lr: float) -> None:
        super().__init__(matrices, {"lr": lr, "momentum": 0.9, "weight_decay": 0.02})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for matrix in group["params"]:
                average = self.state[matrix].setdefault("average", torch.zeros_like(matrix))
                average.lerp_(matrix.grad, 1 - group["momentum"])
                update = orthogonalise(matrix.grad.lerp(average, group["momentum"]))
                scale = max(1, matrix.shape[0] / matrix.shape[1]) ** 0.5
                matrix.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=group["lr"] * scale)


def orthogonalise(matrix: Tensor, steps: int = 4) -> Tensor:
    """Push every singular value toward 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T, steps).T
    a, b, c = _NEWTON_SCHULZ
    gram = matrix @ matrix.T
    # The Gram matrix's norm bounds the largest singular value more tightly than the matrix's own, saving a step.
    bound = gram.norm().clamp(min=1e-20)
    matrix = matrix / bound.sqrt()
    gram = gram / bound
    for step in range(steps):
        if step:
            gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=b, alpha=c), matrix, beta=a)
    return matrix
