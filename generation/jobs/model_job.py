"""One job's view of its model, and what each kind of model must do for a round."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor

from annotation.errors import Refused
from annotation.lib.texts import storable
from annotation.models import Direction, Round, Task
from annotation.protocol.provenance import AutoencoderRecord, CausalRecord, Magnitude
from annotation.protocol.settings import MOST_SENTENCE_CHARACTERS
from annotation.protocol.shape import ELLIPSIS
from annotation.protocol.study import ModelEntry, Study
from generation.inputs.checking import vector_files
from generation.inputs.locations import AnyCheckpoint, Locations
from generation.inputs.vector_files import VectorFile
from generation.inputs.vectors import Site
from generation.jobs.planning import locations_of
from generation.method.devices import choose_device
from generation.method.directions import Cloud
from generation.method.matmul import choose_precision
from generation.method.shifting import Pool
from generation.method.steerable import Sampling, Steerable
from generation.models import SentencePool

Report = Callable[[float], None]


@dataclass(frozen=True)
class Survey:
    """What a kind of model makes of its texts, once for all its methods."""

    cloud: Cloud
    pool: SentencePool
    record: AutoencoderRecord | CausalRecord
    site: Site


class ModelKind(Protocol):
    """Made from a ModelJob. `steps.KINDS` lists them."""

    @property
    def model(self) -> Steerable: ...

    def survey(self) -> Survey: ...

    def pool(self) -> Pool:
        """The stored texts that annotators may see."""

    def calibrate(self, directions: list[Direction], given: float | None) -> Magnitude:
        """Sets the magnitude of each of one method's directions: the given one, or by the model's own rule."""

    def measure(self, tasks: list[Task]) -> None:
        """Notes on their directions whatever else this kind of model can tell from the first task of each."""


@dataclass
class ModelJob:
    round: Round
    name: str
    device: str | None
    report: Report
    share_done: float = 0

    @property
    def study(self) -> Study:
        return self.round.study

    @property
    def locations(self) -> Locations:
        return locations_of(self.round)

    @cached_property
    def entry(self) -> ModelEntry:
        """With each Hugging Face address held to the commit that the round began with."""
        entry = self.study.model_named(self.name)
        commits = self.round.provenance.commits
        pinned = {field: commits[source] for field, source in entry if isinstance(source, str) and source in commits}
        vectors = {}
        for method, own in entry.vectors.items():
            vectors[method] = own.model_copy(update={"pairs": commits.get(own.pairs or "", own.pairs)})
        return entry.model_copy(update={**pinned, "vectors": vectors})

    @cached_property
    def checkpoint(self) -> AnyCheckpoint:
        checkpoint = self.locations.checkpoint(self.entry)
        record = self.round.provenance.models.get(self.name)
        if record and record.hash != checkpoint.content_hash():
            source = self.entry.checkpoint
            raise Refused(f"{source} has changed since this round began. Restore it, or start a new round.")
        return checkpoint

    @cached_property
    def vector_files(self) -> dict[str, VectorFile]:
        return vector_files(self.entry, self.locations)

    @property
    def precision(self) -> str:
        """The device may decide it, until the first job has recorded its choice."""
        if record := self.round.provenance.models.get(self.name):
            return record.precision
        return choose_precision(
            None if self.study.precision == "auto" else self.study.precision, choose_device(self.device)
        )

    @property
    def model_key(self) -> tuple[str, str, torch.device]:
        """Equal for jobs that can share a loaded model."""
        return self.checkpoint.content_hash(), self.precision, choose_device(self.device)

    def seed(self, *purpose: object) -> int:
        return self.study.seed_for(self.name, *purpose)

    def sampling(self, streams: Sequence[int]) -> Sampling:
        return {
            "top_p": self.study.top_p if self.study.decoding == "nucleus" else None,
            "temperature": self.study.temperature,
            "seed": self.seed("decoding"),
            "streams": streams,
            "max_tokens": self.study.max_tokens,
        }

    def writer(self, model: Steerable, texts: list[str]) -> Callable[[Sequence[int], Tensor], list[str]]:
        """For a Pool of these texts. Each call shows progress, and gives the chance to stop a cancelled job."""

        def write(indices: Sequence[int], shifts: Tensor) -> list[str]:
            self.report(self.share_done)
            self.share_done += (1 - self.share_done) / 4
            if not indices:
                return []
            written = model.write([texts[index] for index in indices], shifts, **self.sampling(indices))
            return [_fit_to_keep(text) for text in written]

        return write

    def stored_pool(self) -> SentencePool:
        return self.round.pools.get(model=self.name)

    def directions(self, method: str, first: int, last: int) -> list[Direction]:
        found = self.round.directions.filter(model=self.name, method=method, number__range=(first, last))
        return list(found.order_by("number"))


def _fit_to_keep(text: str) -> str:
    """Within what a database holds, and what an import of the round's export would take."""
    text = storable(text)
    return text if len(text) <= MOST_SENTENCE_CHARACTERS else text[: MOST_SENTENCE_CHARACTERS - 1] + ELLIPSIS


def as_bytes(values: Tensor) -> bytes:
    return values.numpy().astype("<f4").tobytes()


def as_matrix(rows: Sequence[Any]) -> Tensor:
    return torch.from_numpy(np.stack([np.frombuffer(row, "<f4") for row in rows]))


def vectors_of(directions: Sequence[Direction]) -> Tensor:
    return as_matrix([direction.vector for direction in directions])
