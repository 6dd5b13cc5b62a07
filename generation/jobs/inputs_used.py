"""Whether the files that a study names are still those that a round was made from."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

from annotation.errors import Refused
from annotation.models import Round
from annotation.protocol.provenance import CausalRecord, ModelRecord
from annotation.protocol.study import ModelEntry, is_a_path
from generation.inputs.checkpoints import file_hash
from generation.inputs.dictionaries import weights_in
from generation.inputs.locations import Locations

# A source, the hash that the round recorded for it, and a way to take its hash now.
Used = tuple[str | None, str | None, Callable[[], str]]


def changed_files(round: Round, locations: Locations, *, with_models: bool = True) -> list[str]:
    """One that is gone is not among them, since nobody could take it for the round's."""
    changed = []
    for name, record in round.provenance.models.items():
        model, *others = _used(round.study.model_named(name), record, locations)
        for source, recorded, hash_now in [model, *others] if with_models else others:
            with suppress(Refused, FileNotFoundError):
                if source and recorded and is_a_path(source) and hash_now() != recorded:
                    changed.append(source)
    return list(dict.fromkeys(changed))


def _used(entry: ModelEntry, record: ModelRecord, locations: Locations) -> Iterator[Used]:
    def of_directions(method: str) -> str:
        source = entry.vectors[method]
        path = locations.pairs(source.path) if source.pairs else locations.vectors(source.path)
        return file_hash(weights_in(path) if path.is_dir() else path)

    yield entry.checkpoint, record.hash, lambda: locations.checkpoint(entry).content_hash()
    yield entry.corpus, record.corpus_hash, lambda: file_hash(locations.corpus(entry).path)
    if isinstance(record, CausalRecord):
        yield entry.prompts, record.prompts_hash, lambda: file_hash(locations.prompts(entry).path)
    for method, source in entry.vectors.items():
        yield source.path, record.vector_hashes.get(method), partial(of_directions, method)
