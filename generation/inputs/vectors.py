"""Directions that a user already has: which of a file's vectors a study takes, and whether they fit its model."""

import random
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from annotation.errors import Refused
from annotation.lib.phrases import listed
from generation.inputs.vector_files import Matrix, VectorFile, reading

Label = int | str | None


@dataclass(frozen=True)
class Site:
    """Where directions are to be added. What is not yet known of a model is None."""

    width: int | None
    is_causal: bool = False
    layer: int | None = None
    layers: int | None = None


@dataclass(frozen=True)
class OwnDirections:
    vectors: np.ndarray  # at unit length
    labels: Sequence[Label]
    left_out: int = 0  # the file's further directions, unless its rows were chosen or sampled


def choose_layer(given: int | None, files: Collection[VectorFile], layers: int | None) -> int | None:
    """The study's, or else the one that its files record. None stands for the middle."""
    layer = given
    whose = f"the study's layer is {given}"
    for file in files:
        recorded = file.only_layer
        if layer is None and recorded is not None:
            layer = recorded
            whose = f"{file.path} belongs at layer {recorded}"
        elif recorded not in (None, layer):
            raise Refused(f"{file.path} belongs at layer {recorded}, the output of that block, but {whose}.")
    if layer is not None and layers is not None and layer >= layers:
        raise Refused(f"The model has the layers 0 to {layers - 1}, but {whose}.")
    for file in files:
        if layer is None and file.is_dictionary:
            raise Refused(f"{file.path} does not record its layer. Give the model's `layer`.")
    return layer


def take_directions(file: VectorFile, site: Site, rows: Sequence[int] | None, most: int, seed: int) -> OwnDirections:
    """The given rows, counted from 0; or else a dictionary's sample, or any other file's first rows."""
    matrix = _matrix_at(file, site)
    _require_shape(file, matrix, site, has_rows=bool(rows))
    count = matrix.shape[0]
    if missing := [row for row in rows or () if row >= count]:
        raise Refused(f"{file.path} has the rows 0 to {count - 1}, and not {missing[0]}.")
    with reading(file.path):
        if rows:
            found = _read(matrix, rows)
        elif file.is_dictionary:
            found = _sample(matrix, most, seed)
        else:
            found = _read(matrix, range(min(most, count)))
    if not found:
        raise Refused(f"{file.path} has no directions.")
    is_numbered = bool(rows) or file.is_dictionary
    vectors = [unit(vector, f"Row {row} of {file.path}, counted from 0,") for row, vector in found.items()]
    labels = [file.names[row] if file.names else row if is_numbered else None for row in found]
    return OwnDirections(np.stack(vectors), labels, 0 if is_numbered else count - len(found))


def unit(vector: np.ndarray, what: str) -> np.ndarray:
    length = np.linalg.norm(vector)
    if not np.isfinite(length):
        raise Refused(f"{what} holds NaN or infinity.")
    if length == 0:
        raise Refused(f"{what} is all zeros.")
    return (vector / length).astype(np.float32)


def _matrix_at(file: VectorFile, site: Site) -> Matrix:
    if None in file.by_layer:
        return file.by_layer[None]
    if not site.is_causal:
        raise Refused(f"{file.path} records a layer, so it is for a causal language model.")
    if site.layer is None:
        return next(iter(file.by_layer.values()))
    if site.layer not in file.by_layer:
        layers = listed([str(layer) for layer in file.by_layer])
        raise Refused(
            f"{file.path} has vectors for the layers {layers}, and not for {site.layer}. Give one as `layer`."
        )
    return file.by_layer[site.layer]


def _require_shape(file: VectorFile, matrix: Matrix, site: Site, has_rows: bool) -> None:
    if len(matrix.shape) != 2:
        raise Refused(f"{file.path} has the shape {matrix.shape}; it needs one row of numbers for each direction.")
    count, width = matrix.shape
    if site.width not in (None, width):
        advice = " Its directions may be columns; save them as rows." if count == site.width else ""
        raise Refused(f"{file.path} has vectors of width {width}, and the model's width is {site.width}.{advice}")
    is_plain_matrix = file.path.suffix.lower() in (".pt", ".pth") and None in file.by_layer and not file.names
    if is_plain_matrix and site.layers and count == site.layers + 1 and not has_rows:
        raise Refused(
            f"{file.path} has {count} rows, which may be directions, or one direction at each layer. Say which to "
            "take with `rows`. In a file of persona vectors, row N + 1 belongs at `layer = N`."
        )


def _read(matrix: Matrix, rows: Sequence[int]) -> dict[int, np.ndarray]:
    read = {row: np.asarray(matrix.row(row), dtype=np.float64) for row in sorted(rows)}
    return {row: read[row] for row in rows}


def _sample(matrix: Matrix, most: int, seed: int) -> dict[int, np.ndarray]:
    """Without dead features, whose vectors some trainers leave at zero."""
    order = list(range(matrix.shape[0]))
    random.Random(seed).shuffle(order)
    found: dict[int, np.ndarray] = {}
    while order and (wanted := most - len(found)):
        found |= {row: vector for row, vector in _read(matrix, order[:wanted]).items() if vector.any()}
        del order[:wanted]
    return dict(sorted(found.items()))
