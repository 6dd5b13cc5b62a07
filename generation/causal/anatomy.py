"""Finding a model's parts by watching it run, so that no architecture needs code of its own."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from annotation.errors import Refused
from generation.causal.attention import reserve
from generation.method.matmul import FrozenLinear

# The names under which models return, and take back, what they remember of earlier tokens.
CACHE_NAMES = ("cache", "past_key_values", "cache_params")
PROBE = [[1, 2, 3]]


@dataclass(frozen=True)
class Anatomy:
    blocks: list[nn.Module]
    block_names: list[str]
    width: int
    vocabulary: int
    cache_name: str | None  # None for a model that must read its whole text at every step
    token_bytes: int  # that a row needs for each of its tokens
    called: set[nn.Module]
    rescales_logits: bool  # after its output layer, as by a cap or a factor


def stream_of(output: Any) -> Tensor:
    """Some blocks return the residual stream alone, and others first in a tuple."""
    return output if isinstance(output, Tensor) else output[0]


def examine(model: Any) -> Anatomy:
    ids = torch.tensor(PROBE, device=model.device)
    result, outputs = _watch(model, lambda: model(input_ids=ids, use_cache=False))
    called = set(outputs)
    cache_name = None
    cache = None
    with suppress(Exception):  # whatever goes wrong with its cache, a model can still read its whole text each time
        cache_name, cache, in_step = _try_cache(model, ids)
        called &= in_step

    name, blocks = _blocks(model, outputs)
    stream = stream_of(outputs[blocks[0]])
    head = model.get_output_embeddings()
    if stream.shape[:-1] != ids.shape or head not in outputs:
        raise Refused(f"{type(model).__name__} does not pass one stream from block to block to an output layer.")
    return Anatomy(
        blocks=list(blocks),
        block_names=[f"{name}.{number}" for number in range(len(blocks))],
        width=stream.shape[-1],
        vocabulary=result.logits.shape[-1],
        cache_name=cache_name,
        token_bytes=_token_bytes(cache, len(blocks), stream),
        called=called,
        rescales_logits=not torch.equal(outputs[head].float(), result.logits.float()),
    )


def speed_up(model: Any, called: set[nn.Module]) -> None:
    """Swap layers for faster ones that compute the same. One that was not seen to be called may be read directly."""
    head = model.get_output_embeddings()
    for name in [name for name, module in model.named_modules() if module in called and module is not head]:
        module = model.get_submodule(name)
        called.remove(module)  # or else it would keep its weights in memory
        if faster := _faster(module):
            model.set_submodule(name, faster)


def _faster(module: nn.Module) -> nn.Module | None:
    if type(module) is NewGELUActivation:
        return nn.GELU(approximate="tanh")
    if type(module) is nn.Linear:
        return FrozenLinear(module.weight, module.bias, module.weight.dtype, few_rows=True)
    if type(module) is Conv1D:
        return FrozenLinear(module.weight.T.contiguous(), module.bias, module.weight.dtype, few_rows=True)
    return None


@torch.no_grad()
def _try_cache(model: Any, ids: Tensor) -> tuple[str, Any, set[nn.Module]]:
    """Use it as the loop will, with a row leaving. Returns its name, the cache, and the modules that a step calls."""
    result = model(input_ids=ids.repeat(2, 1), use_cache=True)
    name = next(name for name in CACHE_NAMES if result.get(name) is not None)
    cache = result[name]
    reserve(cache, ids.shape[1] + 1)
    cache.reorder_cache(ids.new_tensor([1]))
    _, outputs = _watch(model, lambda: model(input_ids=ids[:, :1], use_cache=True, **{name: cache}))
    return name, cache, set(outputs)


def _token_bytes(cache: Any, blocks: int, stream: Tensor) -> int:
    """Keys and values where the cache shows them, and otherwise as if they were as wide as the stream."""
    assumed = 2 * stream[0, 0].nbytes
    total = 0
    for layer in getattr(cache, "layers", [None] * blocks):
        keys = getattr(layer, "keys", None)
        total += 2 * keys[:, :, 0].nbytes if isinstance(keys, Tensor) and keys.ndim == 4 else assumed
    return total + 8 * assumed  # and what passes through one block


def _watch(model: nn.Module, run: Callable[[], Any]) -> tuple[Any, dict[nn.Module, Any]]:
    """The result of `run`, and the output of each module that it called."""
    outputs: dict[nn.Module, Any] = {}

    def keep(module: nn.Module, _: Any, output: Any) -> None:
        outputs[module] = output.clone() if isinstance(output, Tensor) else output

    with ExitStack() as hooks, torch.no_grad():
        for module in model.modules():
            hooks.enter_context(module.register_forward_hook(keep))
        return run(), outputs


def _blocks(model: nn.Module, outputs: dict[nn.Module, Any]) -> tuple[str, nn.ModuleList]:
    """The list with the most weights, among those that text passes through."""
    lists = []
    for name, module in model.named_modules():
        if isinstance(module, nn.ModuleList) and len(module) and module[0] in outputs:
            lists.append((name, module))
    if not lists:
        raise Refused(f"{type(model).__name__} has no list of blocks to steer between.")
    return max(lists, key=lambda found: sum(weight.numel() for weight in found[1].parameters()))
