"""Loaded models and encoded corpora, kept between jobs and rounds under the hash of their content."""

import ctypes
import gc
import hashlib
import io
import os
from collections.abc import Callable, Hashable, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from annotation.lib.files import replacing
from generation.latent.vae import Vae

# Several small models, or one of OPTIMUS's size.
MOST_LOADED_BYTES = 300_000_000
MOST_CACHED_BYTES = 5_000_000_000
CHUNK_SENTENCES = 10_000
HASH_BYTES = 32

Model = TypeVar("Model")
_loaded: dict[Hashable, tuple[Any, int]] = {}


def keep_loaded(key: Hashable, size: int, load: Callable[[], Model]) -> Model:
    _give_back_freed_memory()
    if key not in _loaded:
        while _loaded and size + sum(held for _, held in _loaded.values()) > MOST_LOADED_BYTES:
            del _loaded[next(iter(_loaded))]
            gc.collect()  # a transformers model refers to itself
        _give_back_freed_memory()
        _loaded[key] = load(), size
        _give_back_freed_memory()
    return _loaded[key][0]


def encode_cached(
    vae: Vae, model_hash: str, sentences: Sequence[str], folder: Path, report: Callable[[float], None]
) -> Tensor:
    """In chunks, so that a job that was stopped loses little. Each has sentences of like length, for full batches."""
    order = sorted(range(len(sentences)), key=lambda row: len(sentences[row]))
    means = torch.empty(len(sentences), vae.latent_size)
    for start in range(0, len(order), CHUNK_SENTENCES):
        report(start / len(order))
        rows = order[start : start + CHUNK_SENTENCES]
        chunk = [sentences[row] for row in rows]
        identity = "\n".join(
            [model_hash, vae.precision, vae.device.type, torch.__version__, version("latentjury"), *chunk]
        )
        path = folder / f"{hashlib.sha256(identity.encode()).hexdigest()}.npy"
        cached = _read_cached(path)
        means[rows] = vae.encode(chunk) if cached is None else cached
        if cached is None:
            _write_cached(path, means[rows])
    _prune(folder)
    return means


def _write_cached(path: Path, means: Tensor) -> None:
    """An array's file, followed by its hash."""
    content = io.BytesIO()
    np.save(content, means.numpy())
    with replacing(path) as draft:
        draft.write_bytes(content.getvalue() + hashlib.sha256(content.getbuffer()).digest())


def _read_cached(path: Path) -> Tensor | None:
    """None if it is missing or damaged."""
    try:
        content = path.read_bytes()
        os.utime(path)
    except OSError:
        return None
    if hashlib.sha256(content[:-HASH_BYTES]).digest() != content[-HASH_BYTES:]:
        return None
    return torch.from_numpy(np.load(io.BytesIO(content)))


def _give_back_freed_memory() -> None:
    """glibc keeps the holes that earlier jobs and models leave, which grow to half a gigabyte at full size."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def _prune(folder: Path) -> None:
    total = 0
    for path in sorted(folder.glob("*.npy"), key=os.path.getmtime, reverse=True):
        total += path.stat().st_size
        if total > MOST_CACHED_BYTES:
            path.unlink(missing_ok=True)
