"""Several rounds' answers as one study's."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from analysis.core.ballots import Ballots
from analysis.core.cleaning import code_answers
from analysis.core.columns import Column
from annotation.errors import Refused
from annotation.lib.names import name_key
from annotation.lib.sheets import MISSING
from annotation.protocol.forms.paper import CATEGORY_HINTS
from annotation.protocol.shape import PAPER_SHAPE


def join_answers(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """From each source's name and table. Each is checked on its own first, so that a fault names its source and row."""
    parts = {}
    facts: dict[str, tuple[str, Any]] = {}
    rounds: dict[str, str] = {}
    identities: dict[tuple[str, ...], tuple[str, set[str]]] = {}
    for source, table in tables.items():
        table = table.rename(columns=lambda name: name_key(str(name)))
        try:
            ballots = code_answers(table)
        except Refused as error:
            raise Refused(f"{source}: {error}") from error
        for fact, value in _facts(table, ballots).items():
            other, theirs = facts.setdefault(fact, (source, value))
            if theirs != value:
                raise Refused(f"{other} and {source} cannot be one study: their {fact} differ ({theirs}; {value}).")
        for round in _values(table, "round"):
            if rounds.setdefault(round, source) != source:
                raise Refused(
                    f"{rounds[round]} and {source} both hold the round {round}, whose answers would count twice."
                )
        for name, marks in _directions(table):
            other, theirs = identities.setdefault(name, (source, marks))
            if not marks & theirs:
                raise Refused(
                    f"{other} and {source} have different directions under the name {', '.join(name)}: their vectors, "
                    "magnitudes or tasks differ. Give one of the models or methods another name."
                )
        parts[source] = _complete(table, source, ballots)
    return pd.concat(parts.values(), ignore_index=True)


def _facts(table: pd.DataFrame, ballots: Ballots) -> dict[str, str]:
    """What all must share."""
    sentences = _values(table, "sentences_per_task") or [str(PAPER_SHAPE.sentences)]
    levels = _values(table, "levels") or [json.dumps(PAPER_SHAPE.levels)]
    unit = "prompts" if "continuations" in table and Column.of(table["continuations"]).is_true().any() else "sentences"
    return {
        "annotators": "simulated" if ballots.simulated else "real",
        "forms": "the concept form" if ballots.asks_concept else "the paper's form",
        "shapes": f"{sentences[0].removesuffix('.0')} {unit} at {levels[0]}",
        "stop rules": ballots.stop,
        "primary readings": ballots.reading,
    }


def _values(table: pd.DataFrame, column: str) -> list[str]:
    values = Column.of(table[column]).values if column in table else []
    return [value for value in values if value.casefold() not in (*MISSING, column)]


def _directions(table: pd.DataFrame) -> Iterator[tuple[tuple[str, ...], set[str]]]:
    """Each one's name, and the marks of which one must match. Decoys and older files have none."""
    if "direction_id" in table:
        rows = table[["model", "method", "direction", "direction_id"]].drop_duplicates().dropna()
        for *name, marks in rows.astype(str).itertuples(index=False):
            if marks.casefold() not in MISSING:
                yield tuple(map(name_key, name)), set(marks.split())


def _complete(table: pd.DataFrame, source: str, ballots: Ballots) -> pd.DataFrame:
    """With what a lone table may leave unsaid, since an empty cell beside another's would be misread."""
    offered = ballots.offered or [
        name for name in CATEGORY_HINTS if set(ballots.categories) <= {*CATEGORY_HINTS, "custom"}
    ]
    table = table.assign(offered_categories=json.dumps(offered), stop=ballots.stop, reading=ballots.reading)
    return table if _values(table, "round") else table.assign(round=source)
