"""Frozen linear layers in the fastest form that the device has."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from annotation.errors import Refused

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16}


def choose_precision(name: str | None, device: torch.device) -> str:
    if name and name not in PRECISIONS:
        raise Refused(f"precision must be one of {', '.join(PRECISIONS)}, not {name!r}.")
    return name or default_precision(device)


def default_precision(device: torch.device) -> str:
    """bfloat16 where the hardware computes in it; emulated, it is several times slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = device.type == "cpu" and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return "bfloat16" if native else "float32"


class FrozenLinear(nn.Module):
    """It computes in `dtype`, and gives its results in that too. With `gelu`, it takes the place of that function."""

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None,
        dtype: torch.dtype,
        *,
        few_rows: bool,
        gelu: Literal["none", "tanh"] | None = None,
    ) -> None:
        super().__init__()
        self.dtype = dtype
        self.bias = None if bias is None else bias.detach().to(dtype)
        self.weight = _packed(weight.detach().to(dtype), few_rows)
        self.gelu = gelu

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = inputs.to(self.dtype)
        if self.weight.is_mkldnn:
            then = "gelu" if self.gelu else "none"
            return torch.ops.mkldnn._linear_pointwise(inputs, self.weight, self.bias, then, [], self.gelu or "")
        outputs = functional.linear(inputs, self.weight, self.bias)
        return functional.gelu(outputs, approximate=self.gelu) if self.gelu else outputs


def centred(head: Tensor) -> Tensor:
    """An output matrix that gives the same softmax, from logits that are small enough for bfloat16."""
    return head - head.mean(dim=0)


def _packed(weight: Tensor, few_rows: bool) -> Tensor:
    """In oneDNN's own layout, which is faster with AVX-512, and otherwise only up to a few hundred rows."""
    if weight.device.type != "cpu" or not (few_rows or torch.backends.cpu.get_cpu_capability() == "AVX512"):
        return weight
    try:  # these operations are private, so they are tried before they are trusted
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, 256)
        torch.ops.mkldnn._linear_pointwise(weight[:1], packed, None, "none", [], "")
    except (AttributeError, RuntimeError):
        return weight
    return packed
