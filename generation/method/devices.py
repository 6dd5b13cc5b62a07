"""Where a model runs."""

import warnings

import torch

from annotation.errors import Refused


def choose_device(name: str | None) -> torch.device:
    """Without a name: the GPU if torch can compute on it, or else the CPU."""
    if name:
        if fault := _fault_of(name):
            raise Refused(f"The device {name!r} cannot be used: {fault}")
        return torch.device(name)
    if not torch.cuda.is_available():
        return torch.device("cpu")
    if fault := _fault_of("cuda"):
        warnings.warn(f"The GPU cannot be used, so the CPU is: {fault}", stacklevel=1)
        return torch.device("cpu")
    return torch.device("cuda")


def _fault_of(name: str) -> str:
    try:
        torch.zeros(1, device=torch.device(name)).add(1).cpu()  # torch also lists GPUs that it has no kernels for
    except (RuntimeError, AssertionError) as error:
        return str(error).splitlines()[0]
    return ""
