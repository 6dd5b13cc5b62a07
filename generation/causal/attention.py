"""Faster steps of attention, through transformers' own interfaces. A model that lacks them keeps its own way."""

from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.cache_utils import DynamicLayer
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

NAME = "latentjury_sdpa"


def attend(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, attention_mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    """For one new token on a CPU, two plain products are several times faster than torch's fused kernel."""
    rows, heads, tokens, width = query.shape
    is_biased = any(options.get(name) is not None for name in ("position_bias", "softcap", "s_aux"))
    if tokens > 1 or attention_mask is not None or is_biased:
        return sdpa_attention_forward(module, query, key, value, attention_mask, **options)
    grouped = query.reshape(rows, key.shape[1], -1, width)  # the heads that share a key
    # The product would copy a slice of the cache anyway, and more slowly once it is transposed.
    scores = (grouped @ key.contiguous().transpose(2, 3)).float() * (options.get("scaling") or width**-0.5)
    mixed = scores.softmax(dim=3).to(value.dtype) @ value.contiguous()
    return mixed.view(rows, 1, heads, -1), None


def use_faster_attention(model: Any) -> None:
    if model.config._attn_implementation == "sdpa" and model.is_backend_compatible():
        AttentionInterface.register(NAME, attend)
        AttentionMaskInterface.register(NAME, sdpa_mask)
        model.set_attn_implementation(NAME)


class ReservedLayer(DynamicLayer):
    """One layer's keys and values, with room for all that will come. The usual one copies them all at each step."""

    def __init__(self, layer: Any, positions: int) -> None:
        vars(self).update(vars(layer))
        self._room = [part.new_empty(*part.shape[:2], positions, part.shape[3]) for part in (layer.keys, layer.values)]
        self._store(0, layer.keys, layer.values)

    def update(self, key_states: Tensor, value_states: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        return self._store(self.get_seq_length(), key_states, value_states)

    def reorder_cache(self, beam_idx: Tensor) -> None:
        """Only the rows that change places are copied."""
        length = self.get_seq_length()
        holes = (beam_idx != torch.arange(len(beam_idx), device=beam_idx.device)).nonzero()[:, 0]
        for part in self._room:
            part[holes, :, :length] = part[beam_idx[holes], :, :length]
        self._room = [part[: len(beam_idx)] for part in self._room]
        self._show(length)

    def _store(self, start: int, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        stop = start + keys.shape[2]
        self._room[0][:, :, start:stop] = keys
        self._room[1][:, :, start:stop] = values
        return self._show(stop)

    def _show(self, length: int) -> tuple[Tensor, Tensor]:
        self.keys = self._room[0][:, :, :length]
        self.values = self._room[1][:, :, :length]
        return self.keys, self.values


def reserve(cache: Any, positions: int) -> None:
    """Sliding windows and the states of other kinds of layer stay as they are."""
    for index, layer in enumerate(getattr(cache, "layers", ())):
        if type(layer) is DynamicLayer and layer.keys is not None and layer.keys.ndim == 4:
            cache.layers[index] = ReservedLayer(layer, positions)
