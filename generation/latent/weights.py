"""Files of weights. Neither kind can run code when it is read."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

from annotation.errors import Refused
from generation.inputs.architecture import Architecture
from generation.latent.network import Network


def read_weights(path: Path) -> dict[str, Tensor]:
    try:
        weights = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
        return {name: weight.detach() for name, weight in weights.items()}
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise Refused(
            f"{path} is truncated, or holds something other than weights ({type(error).__name__})."
        ) from error


def assemble(architecture: Architecture, weights: dict[str, Tensor], origin: Path) -> Network:
    """Empties `weights` as it goes, so that a large model is never in memory twice."""
    with torch.device("meta"):
        network = Network(architecture)
    try:
        network.load_state_dict({name: weights.pop(name).float().contiguous() for name in list(weights)}, assign=True)
    except RuntimeError as error:
        cause = str(error).splitlines()[1].strip()[:300]
        raise Refused(f"The weights in {origin} do not fit its configuration: {cause}") from error
    return network
