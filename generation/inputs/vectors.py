"""Directions that a user found by a method of their own."""

from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open

from annotation.errors import Refused


def read_vectors(path: Path, count: int, latent_size: int) -> np.ndarray:
    """The first `count` rows of a .npy or safetensors file, at unit length."""
    try:
        matrix = _only_tensor(path) if path.suffix.lower() == ".safetensors" else np.lib.format.open_memmap(path, "r")
    except (OSError, ValueError, TypeError, EOFError, SafetensorError) as error:
        raise Refused(f"{path} cannot be read as a .npy or safetensors array of plain numbers: {error}") from error
    matrix = np.atleast_2d(matrix)
    if matrix.ndim != 2 or matrix.shape[1] != latent_size or matrix.dtype.kind not in "fiu":
        raise Refused(
            f"{path} holds {matrix.dtype} of shape {matrix.shape}; it needs a row of {latent_size} numbers a direction."
        )
    if len(matrix) < count:
        raise Refused(f"{path} has {len(matrix)} directions, and the study asks for {count}.")
    vectors = matrix[:count].astype(np.float64)
    lengths = np.linalg.norm(vectors, axis=1)
    for faulty, fault in ((~np.isfinite(lengths), "holds NaN or infinity"), (lengths == 0, "is all zeros")):
        if faulty.any():
            raise Refused(f"Row {faulty.argmax() + 1} of {path} {fault}.")
    return (vectors / lengths[:, None]).astype(np.float32)


def _only_tensor(path: Path) -> np.ndarray:
    with safe_open(path, "np") as file:
        names = list(file.keys())
        if len(names) != 1 and "directions" not in names:
            raise Refused(f"{path} holds {len(names)} tensors. Keep one, or name the right one 'directions'.")
        return file.get_tensor("directions" if "directions" in names else names[0])
