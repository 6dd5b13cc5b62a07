"""python -m generation.method.unpickling FILE: a file of torch's, as an .npz on standard output. It runs no code."""

import io
import pickle
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch


def arrays_in(path: str) -> dict[str, np.ndarray]:
    with torch.serialization.safe_globals(_numpy_names()):
        content = torch.load(path, weights_only=True, map_location="cpu")
    if isinstance(content, Mapping) and "layer_activations" in content:
        if content.get("layer_type", "decoder_block") != "decoder_block":
            raise ValueError(f"its vectors are of {content['layer_type']}, which is outside the residual stream.")
        content = content["layer_activations"]
    if isinstance(content, list | tuple):
        content = np.stack([_array(item) for item in content])
    if not isinstance(content, Mapping):
        content = {"directions": content}
    return {str(name): _array(item) for name, item in content.items() if isinstance(item, torch.Tensor | np.ndarray)}


def _array(item: Any) -> np.ndarray:
    if isinstance(item, torch.Tensor):
        return item.detach().to(torch.promote_types(item.dtype, torch.float32)).numpy()
    return np.asarray(item, dtype=np.float64)


def _numpy_names() -> list[Any]:
    """What a plain array of numbers is made of, under its names in NumPy 1 and 2."""
    rebuild = np.zeros(0).__reduce__()[0]
    kinds = [type(np.dtype(name)) for name in ("float16", "float32", "float64", "int32", "int64")]
    return [rebuild, (rebuild, "numpy.core.multiarray._reconstruct"), np.ndarray, np.dtype, *kinds]


def main(path: str) -> None:
    try:
        arrays: dict[str, Any] = arrays_in(path)
    except pickle.UnpicklingError:
        sys.exit("it is damaged, or holds objects that only their own code can open. Save the tensors alone.")
    except Exception as error:  # torch passes on whatever its readers raise
        sys.exit(" ".join(str(error).split())[:300] or "it is empty or cut short.")
    content = io.BytesIO()
    np.savez(content, **arrays)
    sys.stdout.buffer.write(content.getbuffer())


if __name__ == "__main__":
    main(sys.argv[1])
