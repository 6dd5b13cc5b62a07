"""A model's own forward pass, with a shift added to one block's output."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from annotation.errors import Refused
from generation.causal.anatomy import examine, speed_up, stream_of
from generation.causal.attention import use_faster_attention
from generation.inputs.language_models import middle_of
from generation.method.matmul import FrozenLinear, centred


class _Reached(Exception):
    """Ends a forward pass at the steered block, and carries its output."""


class SteeredNetwork:
    """Rows are never padded on the left, so no pass needs a mask or positions, which each model takes differently."""

    def __init__(self, model: Any, layer: int | None) -> None:
        """Takes `model` over: its layers are replaced by frozen ones."""
        self.model = model.eval().requires_grad_(False)
        self.device: torch.device = model.device
        self.dtype: torch.dtype = model.dtype
        anatomy = examine(model)
        self.layers = len(anatomy.blocks)
        self.layer = middle_of(self.layers) if layer is None else layer
        if not 0 <= self.layer < self.layers:
            raise Refused(f"layer must be from 0 to {self.layers - 1} for this model, not {layer}.")
        self.block = anatomy.blocks[self.layer]
        self.block_name = anatomy.block_names[self.layer]
        self.width = anatomy.width
        self.vocabulary = anatomy.vocabulary
        self.cache_name = anatomy.cache_name
        self.token_bytes = anatomy.token_bytes
        if self.device.type == "cpu":
            speed_up(model, anatomy.called)
            use_faster_attention(model)
        self._freeze_head(can_centre=not anatomy.rescales_logits)

    def logits(self, ids: Tensor, shifts: Tensor, wanted: Tensor) -> Tensor:
        """A row for each position at which `wanted` is true."""
        result = self._run(ids, shifts, True, (wanted,), use_cache=False)
        return result.logits[0]

    def next_logits(self, ids: Tensor, shifts: Tensor, cache: Any) -> tuple[Tensor, Any]:
        """For the token after `ids`, and the cache for the next step. With a cache, only the last token is read."""
        last = (slice(None), -1)
        if self.cache_name is None:
            return self._run(ids, shifts, True, last, use_cache=False).logits[0], None
        is_start = cache is None
        result = self._run(
            ids if is_start else ids[:, -1:], shifts, is_start, last, use_cache=True, **{self.cache_name: cache}
        )
        return result.logits[0], result[self.cache_name]

    def stream(self, ids: Tensor) -> Tensor:
        """The block's output, without running the blocks above it."""

        def stop(_block: nn.Module, _inputs: Any, output: Any) -> None:
            raise _Reached(stream_of(output))

        try:
            with self.block.register_forward_hook(stop):
                self.model(input_ids=ids, use_cache=False)
        except _Reached as reached:
            return reached.args[0].float()
        raise Refused(f"{self.block_name} never runs on text. Choose another layer.")

    def padded(self, rows: Sequence[Sequence[int]]) -> Tensor:
        """On the right, where a causal model's earlier positions cannot see it."""
        longest = max(map(len, rows))
        return torch.tensor([[*row, *[row[-1]] * (longest - len(row))] for row in rows], device=self.device)

    def _run(self, ids: Tensor, shifts: Tensor, is_start: bool, wanted: tuple[Any, ...], **options: Any) -> Any:
        def add_shift(_block: nn.Module, _inputs: Any, output: Any) -> None:
            stream_of(output)[:, 1 if is_start else 0 :] += shifts[:, None]

        def keep_wanted(_head: nn.Module, inputs: tuple[Tensor]) -> Tensor:
            return inputs[0][wanted][None]

        with self.block.register_forward_hook(add_shift), self._head.register_forward_pre_hook(keep_wanted):
            return self.model(input_ids=ids, **options)

    def _freeze_head(self, can_centre: bool) -> None:
        head = self.model.get_output_embeddings()
        if type(head) is nn.Linear:
            weight = head.weight
            if can_centre and weight.dtype != torch.float32:
                weight = centred(weight)
            name = next(name for name, module in self.model.named_modules() if module is head)
            head = FrozenLinear(weight, head.bias, weight.dtype, few_rows=True)
            self.model.set_submodule(name, head)
        self._head = head
