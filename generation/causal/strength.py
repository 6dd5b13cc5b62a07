"""How far a shift moves a model's predictions, and how strange the text is that it then writes."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from generation.causal.model import CausalModel
from generation.method.batching import rows_that_fit

FIRST_GUESS = 0.35  # of the median norm of an activation
# The divergence grows about as the square of the length, so a step by this power lands a little short of its aim.
STEP_POWER = 0.45
LARGEST_STEP = 4
MOST_STEPS = 8
TOLERANCE = 0.05
# Of each continuation, so that a study of long ones costs no more memory.
MEASURED_TOKENS = 24


class Strength(NamedTuple):
    magnitude: float
    divergence: float


class Gauge:
    """Measures KL(unsteered ‖ steered) in nats a token, along unsteered continuations, averaged over `signs`."""

    @torch.inference_mode()
    def __init__(
        self, model: CausalModel, prompts: Sequence[str], continuations: Sequence[str], signs: Sequence[int]
    ) -> None:
        self.network = model.network
        self.signs = signs
        starts, rows = _tokens(model, prompts, continuations)
        rows = [row[: start + MEASURED_TOKENS - 1] for start, row in zip(starts, rows, strict=True)]
        self.ids = model.network.padded(rows)
        self.wanted = _between([start - 1 for start in starts], [len(row) for row in rows], self.ids)
        unsteered = self._log_probabilities(torch.zeros(model.width))
        self.probabilities = unsteered.exp()
        self.entropy = self._cross_entropy(unsteered)

    @torch.inference_mode()
    def divergence(self, shift: Tensor) -> float:
        total = sum(self._cross_entropy(self._log_probabilities(sign * shift)) for sign in self.signs)
        return max(0, total / len(self.signs) - self.entropy)

    def calibrate(self, vector: Tensor, target: float, median_norm: float) -> Strength:
        """The length at which a unit vector gives the target, or the nearest to it that was tried."""
        magnitude = FIRST_GUESS * median_norm
        tried = []
        for _ in range(MOST_STEPS):
            divergence = self.divergence(magnitude * vector)
            tried.append(Strength(magnitude, divergence))
            if abs(divergence - target) <= TOLERANCE * target:
                break
            step = (target / max(divergence, 1e-9)) ** STEP_POWER
            magnitude = _within_bracket(magnitude * min(step, LARGEST_STEP), tried, target)
        return min(tried, key=lambda strength: abs(strength.divergence - target))

    def _log_probabilities(self, shift: Tensor) -> Tensor:
        shifts = shift.to(self.ids.device).expand(len(self.ids), -1)
        return self.network.logits(self.ids, shifts, self.wanted).log_softmax(dim=1, dtype=torch.float32)

    def _cross_entropy(self, log_probabilities: Tensor) -> float:
        # A token that the model never writes has no probability, and must not give 0 × infinity.
        return -log_probabilities.clamp_(min=-1e30).mul_(self.probabilities).sum(dim=1).mean().item()


@torch.inference_mode()
def surprise(model: CausalModel, prompts: Sequence[str], continuations: Sequence[str]) -> list[tuple[float, int]]:
    """For each continuation: the unsteered model's loss on it in nats, and its number of tokens."""
    starts, rows = _tokens(model, prompts, continuations)

    def measure(batch: list[int]) -> list[tuple[float, int]]:
        ids = model.network.padded([rows[row] for row in batch])
        wanted = _between([starts[row] - 1 for row in batch], [len(rows[row]) - 1 for row in batch], ids)
        losses = torch.zeros(ids.shape, device=ids.device)
        if wanted.any():
            logits = model.network.logits(ids, losses.new_zeros(len(ids), model.width), wanted)
            losses[wanted] = torch.nn.functional.cross_entropy(
                logits.float(), ids.roll(-1, 1)[wanted], reduction="none"
            )
        return list(zip(losses.sum(dim=1).tolist(), wanted.sum(dim=1).tolist(), strict=True))

    found: dict[int, tuple[float, int]] = {}
    for batch in model.reading_batches(rows):
        found.update(
            zip(batch, model.batches.run(measure, batch, _rows_for_logits(model, rows[batch[-1]])), strict=True)
        )
    return [found[row] for row in range(len(rows))]


def _rows_for_logits(model: CausalModel, longest: Sequence[int]) -> int:
    return rows_that_fit(len(longest) * model.network.vocabulary * 32, model.device)


def _within_bracket(magnitude: float, tried: list[Strength], target: float) -> float:
    """Where the divergence rises steeply, a step can overshoot a length that is already known to be too long."""
    low = max((found.magnitude for found in tried if found.divergence < target), default=0)
    high = min((found.magnitude for found in tried if found.divergence > target), default=torch.inf)
    return magnitude if low < magnitude < high else (low * high) ** 0.5


def _tokens(
    model: CausalModel, prompts: Sequence[str], continuations: Sequence[str]
) -> tuple[list[int], list[list[int]]]:
    """Where each continuation starts, and the tokens of prompt and continuation together."""
    rows = [row[: model.context] for row in model.texts.prompt_ids(prompts, continuations)]
    starts = [min(len(prompt), len(row)) for prompt, row in zip(model.texts.prompt_ids(prompts), rows, strict=True)]
    return starts, rows


def _between(firsts: list[int], stops: list[int], ids: Tensor) -> Tensor:
    positions = torch.arange(ids.shape[1], device=ids.device)
    return (positions >= ids.new_tensor(firsts)[:, None]) & (positions < ids.new_tensor(stops)[:, None])
