"""Contrastive pairs: for each concept, texts that have it beside texts that do not."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path

from annotation.errors import Refused
from annotation.lib.names import find_clash, is_visible, name_key
from generation.inputs.corpus_files import Cell, Damage, NoColumn, read_cells

MOST_PAIRS = 100_000
MOST_TEXT_CHARACTERS = 10_000
MOST_CONCEPT_CHARACTERS = 100


@dataclass
class Contrast:
    concept: str
    positives: list[str] = field(default_factory=list)
    negatives: list[str] = field(default_factory=list)


def read_pairs(path: Path) -> list[Contrast]:
    """In the file's order. Without a column of concepts, it has one, named after the file."""
    if not path.is_file():
        raise Refused(f"The file {path} does not exist.")
    contrasts: dict[str, Contrast] = {}
    rows = zip(_concepts(path), read_cells(path, "positive"), read_cells(path, "negative"), strict=False)
    number = 0
    for cells in rows:
        concept, positive, negative = map(_text, cells)
        if not (positive.strip() or negative.strip()):
            continue
        number += 1
        concept = " ".join(concept.split())
        _check(f"Pair {number} of {path.name}", concept, positive, negative)
        if number > MOST_PAIRS:
            raise Refused(f"{path.name} has more than the limit of {MOST_PAIRS:,} pairs.")
        contrast = contrasts.setdefault(name_key(concept), Contrast(concept))
        contrast.positives.append(positive)
        contrast.negatives.append(negative)
    if not contrasts:
        raise Refused(f"{path.name} has no pairs.")
    if clash := find_clash(contrast.concept for contrast in contrasts.values()):
        raise Refused(f"{path.name} {clash} as concepts. Spell them alike, or rename one.")
    return list(contrasts.values())


def _concepts(path: Path) -> Iterator[Cell]:
    has_some = False
    try:
        for cell in read_cells(path, "concept"):
            has_some = has_some or bool(cell)
            yield cell
    except NoColumn:
        if has_some:
            raise
        yield from repeat(path.stem[:MOST_CONCEPT_CHARACTERS])


def _text(cell: Cell) -> str:
    if isinstance(cell, Damage):
        raise Refused(cell.cause)
    return cell


def _check(where: str, concept: str, positive: str, negative: str) -> None:
    if not (positive.strip() and negative.strip()):
        raise Refused(f"{where} lacks its positive or its negative text.")
    if max(len(positive), len(negative)) > MOST_TEXT_CHARACTERS:
        raise Refused(f"{where} has a text of more than {MOST_TEXT_CHARACTERS:,} characters.")
    if not is_visible(concept) or len(concept) > MOST_CONCEPT_CHARACTERS:
        raise Refused(f"{where} needs a concept, of at most {MOST_CONCEPT_CHARACTERS} characters.")
