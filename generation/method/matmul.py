"""Frozen linear layers in the fastest form that the device has."""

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
    """It computes in `dtype`, and gives its results in the type of its inputs."""

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype, *, few_rows: bool) -> None:
        super().__init__()
        self.dtype = dtype
        self.bias = None if bias is None else bias.detach().to(dtype)
        self.weight = _packed(weight.detach().to(dtype), few_rows)

    def forward(self, inputs: Tensor) -> Tensor:
        rounded = inputs.to(self.dtype)
        if self.weight.is_mkldnn:
            return torch.ops.mkldnn._linear_pointwise(rounded, self.weight, self.bias, "none", [], "").to(inputs.dtype)
        return functional.linear(rounded, self.weight, self.bias).to(inputs.dtype)


def freeze_linears(module: nn.Module, dtype: torch.dtype, *, few_rows: bool) -> None:
    for name, child in module.named_children():
        if isinstance(child, nn.Linear):
            setattr(module, name, FrozenLinear(child.weight, child.bias, dtype, few_rows=few_rows))
        else:
            freeze_linears(child, dtype, few_rows=few_rows)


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
