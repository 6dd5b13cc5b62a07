"""Batches that fit the memory that there is."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import TypeVar

import psutil
import torch
from torch import Tensor

# A batch shrinks by this many rows at a time, since oneDNN compiles and keeps a kernel for each size that it meets.
ROW_STEP = 8
# Larger batches are no faster on a CPU.
CPU_BATCH_BYTES = 1_000_000_000
CONTAINER = Path("/sys/fs/cgroup")
Row = TypeVar("Row")


@dataclass
class Batches:
    most_rows: int

    @classmethod
    def on(cls, device: torch.device) -> "Batches":
        return cls(1024 if device.type == "cpu" else 2048)

    def run(self, work: Callable[[list[int]], list[Row]], rows: list[int], most: int) -> list[Row]:
        """Running out of GPU memory halves the batches for good, and the work carries on."""
        results: list[Row] = []
        while left := len(rows) - len(results):
            batches = ceil(left / min(most, self.most_rows))
            size = ceil(left / batches)  # even, so that the last is not a small one
            try:
                results += work(rows[len(results) : len(results) + size])
            except torch.cuda.OutOfMemoryError:
                if size == 1:
                    raise
                self.most_rows = size // 2
        return results


def rows_to_keep(is_going: Tensor) -> int:
    """Of a batch in which some rows have finished."""
    return ceil(int(is_going.sum()) / ROW_STEP) * ROW_STEP


def moves_to_front(is_going: Tensor, kept: int) -> tuple[Tensor, Tensor]:
    """Finished rows among the first `kept`, and the unfinished ones from further back that take their places."""
    movers = is_going[kept:].nonzero()[:, 0] + kept
    holes = (~is_going[:kept]).nonzero()[: len(movers), 0]
    return holes, movers


def rows_that_fit(row_bytes: int, device: torch.device) -> int:
    """A CPU gives no error when its memory runs out, so a batch must fit even if no row ends early."""
    budget = free_bytes(device) // 2
    if device.type == "cpu":
        budget = min(budget, CPU_BATCH_BYTES)
    return budget // row_bytes + 1


def free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        held_by_torch = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + held_by_torch
    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # outside a container, or in one without a limit
        limit = int((CONTAINER / "memory.max").read_text())
        free = min(free, max(0, limit - psutil.Process().memory_info().rss))
    return free
