"""Files of vectors as other programs write them, opened without reading more than the rows that are wanted."""

import io
import json
import subprocess
import sys
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np
from safetensors import SafetensorError, safe_open

from annotation.errors import Refused
from annotation.lib.phrases import file_size
from annotation.lib.texts import open_text
from generation.inputs.dictionaries import DECODERS, describe_dictionary, weights_in

# These two are read whole.
MOST_BYTES = {".json": 100_000_000, ".pt": 1_000_000_000}
LFS_POINTER = b"version https://git-lfs"
JSON_HOLDERS = ("layer_vectors", "directions")


@dataclass(frozen=True)
class Matrix:
    shape: tuple[int, ...]
    row: Callable[[int], np.ndarray]

    @classmethod
    def of(cls, array: np.ndarray) -> "Matrix":
        if array.dtype.kind not in "fiu" and array.dtype != ml_dtypes.bfloat16:
            raise ValueError(f"it holds {array.dtype}, not plain numbers")
        while array.ndim > 2 and len(array) == 1:
            array = array[0]
        rows = np.atleast_2d(array)
        return cls(rows.shape, rows.__getitem__)


@dataclass(frozen=True)
class VectorFile:
    path: Path
    by_layer: Mapping[int | None, Matrix]  # under None, where the file records no layer
    names: Sequence[int | str | None] = ()  # of the rows
    is_dictionary: bool = False
    made_for: str = ""  # the model that it names

    @property
    def only_layer(self) -> int | None:
        return next(iter(self.by_layer)) if len(self.by_layer) == 1 else None


def open_vectors(source: Path, exported_as: str = "") -> VectorFile:
    """`exported_as` is the tensor to take if this is a round's own vectors.safetensors."""
    path = weights_in(source) if source.is_dir() else source
    if not path.is_file():
        raise Refused(f"The file {path} does not exist.")
    with reading(path):
        with path.open("rb") as file:
            start = file.read(len(LFS_POINTER))
        if start == LFS_POINTER:
            raise Refused(f"{path} is a Git LFS pointer, and not the file itself. Fetch that with: git lfs pull")
        if start.startswith(b"GGUF"):
            raise Refused(
                f"{path} is a GGUF control vector, which is meant to be added at many layers at once. "
                "A study steers one layer, and that would be another intervention."
            )
        match path.suffix.lower():
            case ".safetensors":
                tensors = _safetensors(path)
                if exported_as in tensors:
                    return _of_export(path, exported_as, tensors[exported_as])
                return _of_tensors(path, tensors)
            case ".npz":
                return _of_tensors(path, _npz(path))
            case ".json" | ".svec":
                return _of_json(path)
            case ".pt" | ".pth":
                return _of_torch(path)
        return VectorFile(path, {None: Matrix.of(np.lib.format.open_memmap(path, "r"))})


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, TypeError, EOFError, RecursionError, SafetensorError, zipfile.BadZipFile) as error:
        raise Refused(f"{path} cannot be read as vectors of plain numbers: {error}") from error


def _of_tensors(path: Path, tensors: dict[str, Matrix]) -> VectorFile:
    if decoder := next((name for name in DECODERS if name in tensors), None):
        layer, model = describe_dictionary(path)
        return VectorFile(path, {layer: tensors[decoder]}, is_dictionary=True, made_for=model)
    if "directions" in tensors:
        return VectorFile(path, {None: tensors["directions"]})
    if tensors and all(name.isdecimal() for name in tensors):
        return VectorFile(path, {int(layer): matrix for layer, matrix in tensors.items()})
    if len(tensors) != 1:
        raise Refused(f"{path} holds {len(tensors)} tensors. Keep one, or name the right one 'directions'.")
    return VectorFile(path, {None: next(iter(tensors.values()))})


def _of_export(path: Path, name: str, matrix: Matrix) -> VectorFile:
    facts = json.loads((safe_open(path, "np").metadata() or {}).get(name, "{}"))
    return VectorFile(path, {facts.get("layer"): matrix}, names=facts.get("labels", ()))


def _of_json(path: Path) -> VectorFile:
    _require_small(path, MOST_BYTES[".json"])
    with open_text(path) as file:
        content = json.load(file)
    if isinstance(content, dict):
        if content.get("num_heads"):
            raise Refused(f"{path} has a vector for each attention head, which is outside the residual stream.")
        content = next((content[key] for key in JSON_HOLDERS if key in content), content)
    if not isinstance(content, dict):
        return VectorFile(path, {None: Matrix.of(np.array(content))})
    return _of_named(path, {name: np.array(values) for name, values in content.items() if isinstance(values, list)})


def _of_torch(path: Path) -> VectorFile:
    """In a process of its own, since the site never imports torch."""
    _require_small(path, MOST_BYTES[".pt"])
    done = subprocess.run([sys.executable, "-P", "-m", "generation.method.unpickling", path], capture_output=True)
    if done.returncode:
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise Refused(f"{path} cannot be read as plain tensors: {cause}")
    arrays = dict(np.load(io.BytesIO(done.stdout)))
    if set(arrays) & {*DECODERS, "decoder.weight"}:
        raise Refused(
            f"{path} is a dictionary in a format that does not say whether features are rows or columns. "
            "Save the decoder vectors that you want as the rows of a .npy file."
        )
    return _of_named(path, arrays)


def _of_named(path: Path, arrays: dict[str, np.ndarray]) -> VectorFile:
    """Vectors under their layers' numbers, or under names of their own."""
    shapes = {array.shape for array in arrays.values()}
    is_by_layer = all(name.lstrip("-").isdecimal() for name in arrays)
    if "directions" not in arrays and not is_by_layer and len(shapes) == 1 and len(shapes.pop()) == 1:
        return VectorFile(path, {None: Matrix.of(np.stack(list(arrays.values())))}, names=list(arrays))
    if is_by_layer and any(name.startswith("-") for name in arrays):
        raise Refused(f"{path} counts its layers from the end. Number them from 0.")
    return _of_tensors(path, {name: Matrix.of(array) for name, array in arrays.items()})


def _safetensors(path: Path) -> dict[str, Matrix]:
    file: Any = safe_open(path, "np")
    tensors = {}
    for name in file.keys():  # noqa: SIM118 - it is no mapping
        part = file.get_slice(name)
        shape = tuple(part.get_shape())
        if len(shape) == 1:
            tensors[name] = Matrix((1, *shape), lambda _, part=part: part[:])  # type: ignore[misc]
        else:
            tensors[name] = Matrix(shape, part.__getitem__)
    return tensors


def _npz(path: Path) -> dict[str, Matrix]:
    archive = zipfile.ZipFile(path)
    return {name.removesuffix(".npy"): _streamed(archive.open(name)) for name in archive.namelist()}


def _streamed(member: Any) -> Matrix:
    """An array inside an archive. Its rows are read quickly in rising order."""
    is_old = np.lib.format.read_magic(member) == (1, 0)
    read_header = np.lib.format.read_array_header_1_0 if is_old else np.lib.format.read_array_header_2_0
    shape, is_by_column, dtype = read_header(member)
    start = member.tell()
    if len(shape) != 2 or is_by_column or dtype.kind not in "fiu":
        member.seek(0)
        return Matrix.of(np.lib.format.read_array(member))
    row_bytes = shape[1] * dtype.itemsize

    def row(index: int) -> np.ndarray:
        member.seek(start + index * row_bytes)
        return np.frombuffer(member.read(row_bytes), dtype)

    return Matrix(shape, row)


def _require_small(path: Path, most: int) -> None:
    if path.stat().st_size > most:
        raise Refused(f"{path} is larger than the limit of {file_size(most)}. Save it as .npy or safetensors.")
